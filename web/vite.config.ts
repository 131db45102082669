import { defineConfig } from "vite";

export default defineConfig({
  // The content security policy allows no data: URLs.
  build: {
    outDir: "built/app",
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
  },
});
