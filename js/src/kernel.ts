import { type Answer, parsePayload } from "./snapshot";

/** The part of anywidget's model that the dashboard uses. A saved page passes a stub. */
export interface Model {
  get(name: string): string;
  on(event: string, callback: (message: Reply) => void): void;
  off(event: string, callback: (message: Reply) => void): void;
  send(message: object): void;
  /** Present only in Jupyter hosts. */
  widget_manager?: { kernel?: { hasComm?(id: string): boolean } | null };
}

interface Reply {
  view: string;
  topic: string;
  answer: string;
}

interface Exchange {
  /** The pending request and its start time. */
  open?: { key: string; revision: number; since: number };
  answered?: { key: string; revision: number; answer: Answer };
}

const BUSY_TIMEOUT_MS = 1500;

/** Requests to Python, at most one pending per topic, so that slider drags do not queue. */
export class Kernel {
  private readonly view = Math.random().toString(36).slice(2);
  private readonly exchanges = new Map<string, Exchange>();

  constructor(
    private readonly model: Model,
    private readonly onChange: () => void,
  ) {
    model.on("msg:custom", this.receive);
    this.sendMessage("open");
  }

  private sendMessage(type: string, fields: object = {}): void {
    try {
      this.model.send({ type, view: this.view, ...fields });
    } catch {
      // The kernel is disconnected, which `Connection` detects and reports.
    }
  }

  /**
   * Return the latest answer on `topic`, and send a request unless it matches `payload` and
   * `revision`.
   */
  fetchAnswer(
    topic: string,
    payload: object,
    revision: number,
  ): { answer?: Answer; current: boolean } {
    const exchange = this.exchanges.get(topic) ?? {};
    const current = exchange.answered?.key === JSON.stringify(payload);
    if (!(current && exchange.answered?.revision === revision)) {
      this.request(topic, payload, revision);
    }
    return { answer: exchange.answered?.answer, current };
  }

  /** Send a request, unless one on `topic` is pending. */
  request(topic: string, payload: object = {}, revision = 0): void {
    const exchange = this.exchanges.get(topic) ?? {};
    this.exchanges.set(topic, exchange);
    if (exchange.open) return;
    exchange.open = { key: JSON.stringify(payload), revision, since: performance.now() };
    this.sendMessage(topic, payload);
    setTimeout(() => exchange.open && this.onChange(), BUSY_TIMEOUT_MS + 50);
  }

  /** Whether a request has been pending for longer than BUSY_TIMEOUT_MS. */
  get isBusy(): boolean {
    const limit = performance.now() - BUSY_TIMEOUT_MS;
    return [...this.exchanges.values()].some(({ open }) => open && open.since < limit);
  }

  /** Discard cached answers, but keep pending requests. */
  dropAnswers(): void {
    for (const exchange of this.exchanges.values()) exchange.answered = undefined;
  }

  /** Discard cached answers and pending requests. */
  clearExchanges(): void {
    this.exchanges.clear();
  }

  close(): void {
    this.model.off("msg:custom", this.receive);
    this.clearExchanges();
    this.sendMessage("close");
  }

  private readonly receive = (reply: Reply): void => {
    const exchange = this.exchanges.get(reply.topic);
    if (reply.view !== this.view || !exchange?.open) return;
    exchange.answered = { ...exchange.open, answer: parsePayload(reply.answer) };
    exchange.open = undefined;
    this.onChange();
  };
}
