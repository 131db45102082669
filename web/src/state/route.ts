import { signal } from "@preact/signals";

const pages = ["team", "souls", "capabilities", "schedules", "activity", "receipts", "harnesses"] as const;
export type Page = (typeof pages)[number];

const inAddress = (): Page => pages.find((name) => location.hash === `#/${name}`) ?? "team";

export const page = signal(inAddress());
addEventListener("hashchange", () => (page.value = inAddress()));

export function go(to: Page) {
  if (page.peek() !== to) location.hash = `#/${to}`;
  page.value = to;
}
