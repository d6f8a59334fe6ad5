import type { usePage } from "../parts";

export const PATH = "/api/settings/wallet";
export type Saving = Pick<ReturnType<typeof usePage>, "send" | "change">;
