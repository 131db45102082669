import { useEffect } from "preact/hooks";
import { commands, give } from "../bus/calls";
import { BackendHerdr, BackendPTY, BackendTmux, type InspectedSoul, type Selector } from "../bus/contract";
import { Button, Card } from "../parts/basics";
import { useSubmit } from "../parts/dialogs";
import { Area, cell, Select, Text } from "../parts/fields";
import { Note, Problem } from "../parts/Problem";
import { toast } from "../parts/toasts";
import { drafts } from "../state/drafts";
import { keyOf } from "../state/roster";
import { RuntimeField } from "./Launch";

const names = ["description", "runtime", "model", "backend", "yolo", "instructions"] as const;
type Name = (typeof names)[number];

/**
 * What was typed lies over what is saved, field by field, with the value that it
 * began from. An answer changes only what lies beneath, and only typed fields are sent.
 * What was sent is kept until it shows beneath, so that it is not taken for another's change.
 */
const editsOf = drafts<Partial<Record<Name, { text: string; from: string; sent?: string }>>>("soul", {});

function saved(soul: InspectedSoul, name: Name): string {
  if (name === "instructions") return soul.instructions?.text?.replaceAll("\r\n", "\n") ?? "";
  return String(soul[name] ?? "");
}

/** Saving the start of a file as all of it would lose the rest. */
const editable = ({ editable: may, instructions }: InspectedSoul, name: Name) =>
  name === "instructions" ? may.instructions && instructions?.truncated !== true : may.fields?.includes(name) === true;

export function SoulEditor({ host, selector, soul }: { host: string; selector: Selector; soul: InspectedSoul }) {
  const edits = editsOf(keyOf(host, soul.dir));
  const changed = names.filter((name) => edits.value[name] && edits.value[name].text !== saved(soul, name));
  const overtaken = changed.filter((name) => ![edits.value[name]?.from, edits.value[name]?.sent].includes(saved(soul, name)));
  const field = (name: Name) => ({
    disabled: !editable(soul, name),
    value: cell(
      () => edits.value[name]?.text ?? saved(soul, name),
      (text) => (edits.value = { ...edits.value, [name]: { from: saved(soul, name), ...edits.value[name], text } }),
    ),
  });
  // An edit is over once the file says the same.
  useEffect(() => {
    const open = Object.entries(edits.value).filter(([name, { text, sent = text }]) =>
      [text, sent].some((one) => one !== saved(soul, name as Name)),
    );
    if (open.length < Object.keys(edits.value).length) edits.value = Object.fromEntries(open);
  });

  const markSent = (sent: boolean) => {
    for (const name of changed) {
      const edit = edits.value[name];
      if (edit) edits.value = { ...edits.value, [name]: { ...edit, sent: sent ? edit.text : undefined } };
    }
  };
  const { step, failure, form } = useSubmit(async () => {
    const { yolo, ...texts } = Object.fromEntries(changed.map((name) => [name, edits.value[name]?.text]));
    if (texts.instructions && soul.instructions?.text?.includes("\r\n")) texts.instructions = texts.instructions.replaceAll("\n", "\r\n");
    if (changed.length === 0) return;
    markSent(true);
    await give(host, commands.SetSoul, { ...selector, ...texts, yolo: yolo ? yolo === "true" : undefined }).catch((error: unknown) => {
      markSent(false);
      throw error;
    });
    toast(`Saved ${soul.name}. Agents that exist keep what they were given.`);
  });
  const permissions: Array<[string, string]> = [
    ["", "As the config says"],
    ["false", "Asks before it acts"],
    ["true", "Acts without asking"],
  ];
  return (
    <Card title="Definition">
      <form class="stack" {...form}>
        {soul.editable.reason && <Note>Read-only: {soul.editable.reason}.</Note>}
        <Text label="Description" {...field("description")} />
        <div class="pairs">
          <RuntimeField {...field("runtime")} />
          <Text label="Model" placeholder="The default" {...field("model")} />
          <Select
            label="Backend"
            choices={[...(soul.backend ? [] : [["", "The default"] as [string, string]]), BackendPTY, BackendTmux, BackendHerdr]}
            {...field("backend")}
          />
          <Select label="Permissions" choices={permissions.slice(soul.yolo === null ? 0 : 1)} {...field("yolo")} />
        </div>
        <Area
          label="Instructions"
          mono
          rows={12}
          hint={soul.instructions?.truncated ? "This is only the start of the file, so edit it elsewhere." : soul.instructions?.error}
          {...field("instructions")}
        />
        {overtaken.length > 0 && (
          <Note warn>
            Changed elsewhere while you were editing: {overtaken.join(", ")}. Save replaces that with yours, and Discard shows it.
          </Note>
        )}
        {failure && <Problem of={failure} />}
        {!soul.editable.reason && (
          <div class="actions pinned">
            <Button submit kind="primary" disabled={changed.length === 0 || step !== undefined}>
              Save
            </Button>
            <Button disabled={changed.length === 0} onClick={() => (edits.value = {})}>
              Discard
            </Button>
            <span class="muted" role="status">
              {changed.length > 0 && `Not saved: ${changed.join(", ")}`}
            </span>
          </div>
        )}
      </form>
    </Card>
  );
}
