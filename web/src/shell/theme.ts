import { effect } from "@preact/signals";
import { stored } from "../state/stored";

/** Empty follows the system. */
const theme = stored<"" | "light" | "dark">(localStorage, "theme", "");
effect(() => void (document.documentElement.dataset.theme = theme.value));

/** Going back to the system's theme follows the system again. */
export function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  theme.value = theme.value === other ? "" : other;
}

/** Has terminals keep their text where a screen reader finds it, which costs speed. */
export const screenReader = stored(localStorage, "screen-reader", false);
