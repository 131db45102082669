import { Activity as Pulse, Blocks, CalendarClock, type LucideIcon, ReceiptText, Sparkles, SquareTerminal, Users } from "lucide-preact";
import type { FunctionComponent } from "preact";
import { Activity } from "../activity/Activity";
import { Receipts } from "../activity/Receipts";
import { Harnesses } from "../harnesses/Harnesses";
import { Jobs } from "../jobs/Jobs";
import { Capabilities } from "../souls/Capabilities";
import { Souls } from "../souls/Souls";
import type { Page } from "../state/route";
import { Team } from "../team/Team";

export const pages = (): Array<[Page, LucideIcon, FunctionComponent]> => [
  ["team", Users, Team],
  ["souls", Sparkles, Souls],
  ["capabilities", Blocks, Capabilities],
  ["schedules", CalendarClock, Jobs],
  ["activity", Pulse, Activity],
  ["receipts", ReceiptText, Receipts],
  ["harnesses", SquareTerminal, Harnesses],
];
