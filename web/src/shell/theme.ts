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
