import type { ComponentChildren } from "preact";

/** A link that leaves the window. Anything but a web address shows nothing. */
export function Outside({ href = "", children }: { href?: string; children: ComponentChildren }) {
  if (!/^https?:\/\//i.test(href)) return null;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
