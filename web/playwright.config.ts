import { defineConfig } from "@playwright/test";
import { find } from "./tests/machine";

export default defineConfig({
  testDir: "tests",
  outputDir: "test-results/output",
  workers: 1,
  // The limits are for a loaded machine. Nothing waits for them when all is well.
  timeout: 180_000,
  expect: { timeout: 30_000 },
  forbidOnly: true,
  reporter: "list",
  projects: [
    { name: "journeys", testMatch: "*.spec.ts" },
    { name: "bench", testMatch: "*.bench.ts", timeout: 900_000, use: { screenshot: "off" } },
  ],
  use: {
    viewport: { width: 1360, height: 820 },
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
    launchOptions: { executablePath: process.env.CHROMIUM ?? find("chromium"), args: ["--disable-quic"] },
  },
});
