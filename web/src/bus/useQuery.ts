import { useEffect, useRef, useState } from "preact/hooks";
import { ask } from "./calls";
import { coalesce } from "./coalesce";
import type { Route } from "./contract";
import { Failure, toFailure } from "./failure";
import { connection, links, listen, type News } from "./socket";

export interface Answer<T> {
  data?: T;
  failure?: Failure;
  reload: () => void;
}

interface Question<T> {
  host: string;
  /** What is asked. An answer to an earlier subject is never shown. */
  subject: unknown;
  load: () => Promise<T>;
  /** Says which news of the host may change the answer. */
  when?: (news: News) => boolean;
}

/**
 * Keeps an answer current without polling. It asks again on news, when the host
 * is back, and when the window is, since files may have been edited meanwhile.
 */
export function useQuery<T>(question: Question<T>): Answer<T> {
  const key = JSON.stringify([question.host, question.subject]);
  const [state, setState] = useState<{ key: string; data?: T; failure?: Failure }>();
  const reload = useRef(() => {});

  useEffect(() => {
    let current = true;
    const refresh = coalesce(async () => {
      if (!current || connection.peek() !== "open") return;
      try {
        // Asking would start a daemon that the user has stopped.
        if (links.peek().get(question.host)?.online === false)
          throw new Failure({ code: "", message: "This cannot be read while its host is out of reach." });
        const data = await question.load();
        if (current) setState({ key, data });
      } catch (error) {
        if (current) setState((last) => ({ key, data: last?.key === key ? last.data : undefined, failure: toFailure(error) }));
      }
    }, 100);
    const unlisten = listen((news) => {
      if (news.host === question.host && (news.link?.online || (question.when && (news.stirred || question.when(news))))) refresh();
    });
    reload.current = refresh;
    addEventListener("focus", refresh);
    refresh();
    return () => {
      current = false;
      unlisten();
      removeEventListener("focus", refresh);
    };
  }, [key]);

  return { ...(state?.key === key ? state : {}), reload: () => reload.current() };
}

/** Keeps the answer to one query of the bus current. */
export function useAsk<Req, Res>(
  host: string,
  route: Route<"query", Req, Res>,
  request: NoInfer<Partial<Req>>,
  when?: Question<Res>["when"],
) {
  return useQuery({ host, subject: request, load: () => ask(host, route, request), when });
}

/** News of an edit to souls, config, packages or approvals. */
export const configEdited = (news: News) => news.settled?.service === "resolver" && news.settled.command !== "emit";

/** News of one instance. */
export const about = (name: string) => (news: News) => news.event?.subject === name || news.settled?.instance === name;
