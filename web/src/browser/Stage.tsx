// The picture of the page, and the mouse and fingers on it.
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { BrowserFrame, BrowserWheel, Command } from "../protocol";
import { modifiersOf, paced, type Ask } from "./remote";

export type Mode = "watching" | "driving" | "pointing";
const BUTTONS = ["left", "middle", "right"] as const;
const TAP_PIXELS = 8;
const LINE_PIXELS = 32;

interface Props {
  frame: BrowserFrame;
  mode: Mode;
  zoomed: boolean;
  ask: Ask;
  stage: RefObject<HTMLDivElement | null>;
  onKeyDown(event: KeyboardEvent): void;
  /** A click or a tap, at a point of the page. */
  onPress(at: { x: number; y: number }, byTouch: boolean): void;
}

export function Stage({ frame, mode, zoomed, ask, stage, onKeyDown, onPress }: Props) {
  const picture = useRef<HTMLImageElement>(null);
  const marker = useRef<HTMLDivElement>(null);
  const finger = useRef<{ x: number; y: number; far: number } | undefined>(undefined);
  const clicks = useRef({ count: 0, time: 0, x: 0, y: 0, held: false });
  const moves = useMemo(() => paced<Command>(ask), [ask]);
  const wheel = useMemo(
    () => paced<Required<BrowserWheel>>(ask, (old, fresh) => ({ ...fresh, right: old.right + fresh.right, down: old.down + fresh.down })),
    [ask],
  );
  const outline = mode === "pointing" ? frame.outline : undefined;
  const live = mode !== "watching" && !frame.dialog;
  useLayoutEffect(() => () => (moves.forget(), wheel.forget()), [mode, frame.dialog]);
  useLayoutEffect(() => marker.current?.scrollIntoView({ block: "nearest", inline: "nearest" }), [outline?.x, outline?.y]);

  const scale = () => frame.width / picture.current!.getBoundingClientRect().width;
  function pointOf(event: MouseEvent) {
    const { left, top } = picture.current!.getBoundingClientRect();
    return { x: (event.clientX - left) * scale(), y: (event.clientY - top) * scale() };
  }

  /** A zoomed picture moves first, and the page once the picture is at its edge. */
  function scroll(event: MouseEvent, right: number, down: number, factor: number) {
    const view = stage.current!;
    const { scrollLeft, scrollTop } = view;
    view.scrollBy(right, down);
    if (view.scrollLeft !== scrollLeft || view.scrollTop !== scrollTop) return;
    void wheel.add({ type: "browserwheel", ...pointOf(event), right: right * factor, down: down * factor });
  }

  function button(action: "down" | "up", event: PointerEvent) {
    const last = clicks.current;
    if (action === "down") {
      const again = event.timeStamp - last.time < 450 && Math.hypot(event.clientX - last.x, event.clientY - last.y) < TAP_PIXELS;
      clicks.current = { count: again ? last.count + 1 : 1, time: event.timeStamp, x: event.clientX, y: event.clientY, held: true };
    } else last.held = false;
    moves.forget();
    const how = { button: BUTTONS[event.button] ?? "none", clicks: clicks.current.count, modifiers: modifiersOf(event) } as const;
    void ask({ type: "browsermouse", action, ...pointOf(event), ...how });
  }

  function down(event: PointerEvent) {
    if (event.pointerType === "touch") {
      finger.current = event.isPrimary ? { x: event.clientX, y: event.clientY, far: 0 } : undefined;
    } else if (mode === "driving") {
      picture.current!.setPointerCapture(event.pointerId);
      button("down", event);
    }
  }

  function move(event: PointerEvent) {
    const from = finger.current;
    if (event.pointerType !== "touch") {
      const held = event.buttons & 1 ? "left" : "none";
      const at = pointOf(event);
      void moves.add(mode === "pointing" ? { type: "browserpoint", ...at } : { type: "browsermouse", action: "move", ...at, button: held, clicks: 0 });
    } else if (from) {
      const [right, down] = [from.x - event.clientX, from.y - event.clientY];
      finger.current = { x: event.clientX, y: event.clientY, far: from.far + Math.hypot(right, down) };
      if (finger.current.far > TAP_PIXELS) scroll(event, right, down, scale());
    }
  }

  function up(event: PointerEvent) {
    const byTouch = event.pointerType === "touch";
    if (byTouch && (finger.current?.far ?? Infinity) > TAP_PIXELS) return;
    moves.forget();
    if (mode === "driving" && byTouch) button("down", event);
    if (mode === "driving" && clicks.current.held) button("up", event);
    onPress(pointOf(event), byTouch);
  }

  function turn(event: WheelEvent) {
    if (event.ctrlKey) return; // That zooms the window.
    event.preventDefault();
    const unit = event.deltaMode ? LINE_PIXELS : 1;
    scroll(event, event.deltaX * unit, event.deltaY * unit, 1);
  }

  const keep = (event: Event) => event.preventDefault(); // The focus, and so a phone's keyboard, stays where it is.
  const input = { onPointerDown: down, onPointerMove: move, onPointerUp: up, onWheel: turn, onMouseDown: keep, onContextMenu: keep };
  const share = (part: number, whole: number) => `${(100 * part) / whole}%`;
  return (
    <div
      ref={stage}
      class={`stage ${zoomed ? "zoomed" : ""}`}
      tabIndex={0}
      role={mode === "pointing" ? "application" : "group"}
      aria-label={mode === "pointing" ? "The page. Arrow keys choose an element, Enter adds it, Escape cancels" : "The page"}
      onKeyDown={onKeyDown}
    >
      {frame.jpeg && (
        <div class="sheet" style={{ "--wide": frame.width, "--high": frame.height }}>
          <img ref={picture} src={`data:image/jpeg;base64,${frame.jpeg}`} alt="A live picture of the page" draggable={false} {...(live ? input : {})} />
          {outline && (
            <div
              ref={marker}
              class="outline"
              style={{
                left: share(outline.x, frame.width), width: share(outline.width, frame.width),
                top: share(outline.y, frame.height), height: share(outline.height, frame.height),
              }}
            />
          )}
        </div>
      )}
    </div>
  );
}
