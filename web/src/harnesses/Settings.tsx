import { useSignal } from "@preact/signals";
import { Pencil, Plus, Trash2 } from "lucide-preact";
import { ask, commands, give, queries } from "../bus/calls";
import { CodeBadArgs, type HarnessRef, type HarnessSetting, TypeHarnessConfigured } from "../bus/contract";
import type { News } from "../bus/socket";
import { useAsk } from "../bus/useQuery";
import { Badge, Button, Card, Search } from "../parts/basics";
import { FormDialog, openDialog } from "../parts/dialogs";
import { Check, Select, Text } from "../parts/fields";
import { Loaded, Note } from "../parts/Problem";
import { count, harmless, matches, sentence, typed } from "../parts/text";
import { toast } from "../parts/toasts";

interface Of {
  host: string;
  harness: HarnessRef;
}

const configured = (news: News) => news.event?.type === TypeHarnessConfigured;
const listedAtOnce = 50;

function Change({ host, harness, setting: { key, type, secret, description, value: before } }: Of & { setting: HarnessSetting }) {
  const value = useSignal(typed(before));
  const reset = useSignal(false);
  const save = async () => {
    await ask(host, queries.ChangeSetting, { ...harness, key, ...(reset.value ? { reset: true } : { value: value.value }) });
    toast(`Saved ${key}.`);
  };
  const field = { label: "Value", value, first: true, disabled: reset.value, hint: description };
  return (
    <FormDialog title={`Change ${key}`} verb="Save" onSubmit={save}>
      {type === "boolean" ? (
        <Select {...field} choices={["true", "false"]} />
      ) : (
        <Text {...field} secret={secret} required={secret} placeholder={type} />
      )}
      <Check label="Put the default back" value={reset} />
      <p class="muted">This is {harness.runtime}'s own setting, so it also holds where you run it yourself.</p>
    </FormDialog>
  );
}

export function Settings(of: Of) {
  const search = useSignal("");
  const list = useAsk(of.host, queries.HarnessSettings, of.harness, configured);
  if (list.failure?.code === CodeBadArgs) return <Note>The settings of {of.harness.runtime} are changed in the harness itself.</Note>;
  return (
    <Card title="Settings" actions={list.data && <Search label="Filter settings" value={search} />} flush>
      <Loaded answer={list}>
        {({ settings }) => {
          const found = (settings ?? []).filter(({ key, description }) => matches(search.value, key, description));
          return (
            <>
              <ul>
                {found.slice(0, listedAtOnce).map((setting) => (
                  <li key={setting.key} class="item">
                    <div>
                      <p class="name">{setting.key}</p>
                      <p class="detail">{setting.description}</p>
                    </div>
                    {setting.secret ? (
                      <Badge>{setting.present ? "secret, set" : "secret, not set"}</Badge>
                    ) : (
                      <code class="value">{harmless(typed(setting.value))}</code>
                    )}
                    <Button
                      kind="quiet"
                      icon={Pencil}
                      label={`Change ${setting.key}`}
                      onClick={() => openDialog(<Change {...of} setting={setting} />)}
                    />
                  </li>
                ))}
              </ul>
              {found.length === 0 && <p class="hint">No setting matches.</p>}
              {found.length > listedAtOnce && <p class="hint">Filter to see the other {count(found.length - listedAtOnce, "setting")}.</p>}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

function ChangePlugin({ host, harness, action, name }: Of & { action: string; name?: string }) {
  const plugin = useSignal(name ?? "");
  return (
    <FormDialog
      title={`${sentence(action)} ${name ?? "a plugin"}`}
      verb={sentence(action)}
      danger={action === "uninstall"}
      onSubmit={(onStep) => give(host, commands.ChangePlugin, { ...harness, action, plugin: plugin.value }, onStep)}
    >
      {!name && <Text label="Source" value={plugin} required first />}
      <p class="muted">A plugin's code runs as you, in each later session of {harness.runtime}.</p>
    </FormDialog>
  );
}

export function Plugins(of: Of) {
  const list = useAsk(of.host, queries.HarnessPlugins, of.harness, configured);
  const change = (action: string, name?: string) => () => openDialog(<ChangePlugin {...of} action={action} name={name} />);
  // Of a harness that has none, the settings say so already.
  return list.data ? (
    <Card
      title="Plugins"
      actions={
        <Button icon={Plus} onClick={change("install")}>
          Install
        </Button>
      }
      flush
    >
      <ul>
        {list.data.plugins?.map(({ name, version, description, enabled }) => (
          <li key={name} class="item">
            <div>
              <p>
                <span class="name">{harmless(name)}</span>
                <Badge>{version}</Badge>
              </p>
              <p class="detail">{harmless(description ?? "")}</p>
            </div>
            <Button onClick={change(enabled ? "disable" : "enable", name)}>{enabled ? "Disable" : "Enable"}</Button>
            <Button kind="quiet" icon={Trash2} label={`Uninstall ${name}`} onClick={change("uninstall", name)} />
          </li>
        ))}
      </ul>
      {!list.data.plugins?.length && <p class="hint">None is installed.</p>}
    </Card>
  ) : null;
}
