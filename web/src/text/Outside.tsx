import type { ComponentChildren } from "preact";

export const isWebAddress = (text: string) => /^https?:\/\//i.test(text);

/** A link that leaves the window. Anything but a web address shows nothing. */
export function Outside({ href = "", children }: { href?: string; children: ComponentChildren }) {
  if (!isWebAddress(href)) return null;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
