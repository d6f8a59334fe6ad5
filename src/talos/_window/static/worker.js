// Keeps a copy of the app's own files, so that it opens while Talos is down and can say how to start it.
/* global self, caches, fetch, URL */
const FILES = ["/", "/app.js", "/app.css", "/icon.svg"];
const copies = () => caches.open("app");

async function newest(path) {
  const response = await fetch(path).catch(() => null);
  if (!response?.ok) return (await (await copies()).match(path)) ?? response;
  await (await copies()).put(path, response.clone());
  return response;
}

self.addEventListener("install", (event) => {
  event.waitUntil(copies().then((cache) => cache.addAll(FILES)).then(() => self.skipWaiting()));
});

self.addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  if (FILES.includes(pathname)) event.respondWith(newest(pathname));
});
