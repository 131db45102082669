// Dropped and pasted files go to the agent's host, and their paths into what is being typed.
import { signal } from "@preact/signals";
import { CodeBadArgs, type UIUploaded } from "../bus/contract";
import { Failure } from "../bus/failure";
import { api } from "../bus/key";
import { size } from "../parts/text";
import { attempt } from "../parts/toasts";
import type { Instance } from "../state/roster";
import { byKey } from "../state/stored";

const maxFiles = 16;
const maxBytes = 25 << 20;

/** Where paths go. `ready` says whether they could now, and `insert` whether they did. */
export interface Draft {
  ready: boolean;
  insert: (text: string) => boolean;
}

/** How many files are on their way to each instance. */
export const uploadsOf = byKey(() => signal(0));

const refusal = (message: string, remedy: string) => new Failure({ code: "E_UPLOAD_FAILED", message, remedy });

async function upload({ host, home }: Instance, file: File): Promise<string> {
  const body = await file.arrayBuffer().catch(() => Promise.reject(refusal(`${file.name} cannot be read`, "drop files, not folders")));
  const response = await fetch(api("upload", { host, home, name: file.name }), { method: "POST", body }).catch(() => undefined);
  if (!response?.ok) throw refusal(`${file.name} was not uploaded`, "see that `oats ui` runs, and drop it again");
  const { word, error } = (await response.json()) as UIUploaded;
  if (!error) return word;
  const remedy =
    error.code === CodeBadArgs ? "give it a name of at most 200 bytes, with no control character and no leading -" : error.remedy;
  throw new Failure({ ...error, message: `${file.name} was not uploaded: ${error.message}`, remedy });
}

/** The draft is the one of the moment of the drop. It gets every path, or none. */
export function dropFiles(instance: Instance, files: File[], draft: Draft) {
  return attempt(async () => {
    const bytes = files.reduce((sum, file) => sum + file.size, 0);
    if (files.length > maxFiles) throw refusal(`${files.length} files are more than the ${maxFiles} of one drop`, "drop fewer at a time");
    if (bytes > maxBytes) throw refusal(`${size(bytes)} is more than the 25 MB of one drop`, "`oats session upload` takes up to 64 MiB");
    if (!draft.ready) throw refusal(`you do not have control of ${instance.name}'s terminal`, "take control, and drop again");
    const pending = uploadsOf(instance.key);
    pending.value += files.length;
    try {
      const words: string[] = [];
      for (const file of files) words.push(await upload(instance, file));
      if (!draft.insert(`${words.join(" ")} `))
        throw refusal(`control of ${instance.name}'s terminal was lost during the upload`, `the files are at \`${words.join(" ")}\``);
    } finally {
      pending.value -= files.length;
    }
  });
}
