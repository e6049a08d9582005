// What the routes under api/ answer. A value always comes as text, never as JSON to parse.

export type Status = "running" | "interrupted" | "failed" | "cancelled" | "done" | "damaged";
export type TaskState = "done" | "handled" | "failed" | "asking" | "waiting" | "running" | "scheduled" | "dropped" | "abandoned";

export interface About {
  writable: boolean;
  actor: string;
  role?: string;
}
export interface Plain {
  key?: string;
  kind: string;
  text?: string;
  items?: Plain[];
  cut?: boolean;
}
export interface Input {
  name: string;
  title?: string;
  help?: string;
  type: string;
  required?: boolean;
  default?: string;
  minimum?: string;
  maximum?: string;
  choices?: { label: string; json: string }[];
  inputs?: Input[];
}
export interface ToolCall {
  name: string;
  description?: string;
  args: Plain;
  result?: Message;
}
export interface Message {
  role: string;
  name?: string;
  text: string;
  cut?: boolean;
  parts?: string[];
  calls?: ToolCall[];
  error?: boolean;
}
export interface Piece {
  task: string;
  step: number;
  message: string;
  text: string;
}
export interface Decision {
  step: number;
  is_step?: boolean;
  kind: string;
  text?: string;
  time: string;
  actor?: string;
  grade: "claimed" | "authenticated" | "signed";
  reason?: string;
  override?: boolean;
  node?: string;
  interrupt?: string;
  approved?: boolean;
  value?: Plain;
}
export interface Seal {
  state: "none" | "part" | "whole" | "broken";
  step: number;
}
export interface Inbox {
  questions: Question[];
  total: number;
  offset: number;
  page: number;
}
export interface Value {
  json: string;
  cut?: boolean;
  late?: boolean;
  kind: string;
  items?: number;
}
export interface Failure {
  code?: string;
  message: string;
  node?: string;
  status?: number;
  body?: Value;
}
export interface Wait {
  node: string;
  kind: string;
  name?: string;
  tasks?: number;
  since: string;
  deadline?: string;
}

export interface Listed {
  thread: string;
  graph: string;
  status: Status;
  step: number;
  last_activity: string;
  waiting?: Wait[];
  no_worker?: string;
}
export interface Listing {
  threads: Listed[];
  total: number;
  offset: number;
  page: number;
  counts: Record<string, number>;
  graphs?: string[];
  waits?: string[];
  unreadable?: number;
}

export interface Tally {
  node: string;
  count: number;
}
export interface Row {
  source: string;
  time: string;
  actor?: string;
  ran?: Tally[];
  next?: Tally[];
  failures?: number;
  from?: number;
  abandoned?: Tally[];
  undoes?: string;
}
export interface Place {
  thread: string;
  step: number;
}
export interface Forks {
  forks: Place[];
  partial?: boolean;
}
export interface Question {
  id: string;
  node: string;
  graph?: string;
  thread?: string;
  since?: string;
  value?: Plain;
  calls?: ToolCall[];
  expires?: string;
  default?: Plain;
  approval?: Approval;
}
export interface Approval {
  group?: string;
  not: string[];
  need: number;
  given: number;
  by: string[];
  form?: Input;
  signed: boolean;
}
export interface Progress {
  node: string;
  state: TaskState;
  done: number;
  count: number;
}

export interface Thread {
  thread: string;
  status: Status;
  step: number;
  waiting: Wait[];
  owner?: string;
  head: string;
  version: string;
  fold: string;
  from: number;
  rows: Row[];
  origins: Place[];
  decided: number;
  decisions: Decision[];
  tokens: { input: number; output: number };
  progress: Progress[];
  questions: Question[];
  asked: number;
  queued?: number;
  error?: Failure;
  warnings: string[];
  damage?: string;
}

export interface Edit {
  path: string;
  before?: Value;
  after?: Value;
}
export interface Author {
  node?: string;
  task?: string;
  actor?: string;
  count: number;
}
export interface Change {
  field: string;
  by: Author[];
  edits: Edit[];
  more?: number;
}
export interface Step {
  step: number;
  version: string;
  chat?: string;
  changes: Change[];
  fields: { name: string; value: Value }[];
  warnings: string[];
}

export interface Incident {
  time: string;
  error?: Failure;
  ms?: number;
  asked?: Value;
  answer?: Value;
  actor?: string;
}
export interface Task {
  id: string;
  node: string;
  state: TaskState;
  attempts: number;
  ms?: number;
  input?: Value;
  wrote?: Value;
  child?: string;
  incidents: Incident[];
  earlier?: number;
}
export interface Tasks {
  tasks: Task[];
  total: number;
  offset: number;
  page: number;
  slowest: number;
}
export interface Verdict {
  faults: string[];
  notes: string[];
  checkpoints: number;
  trusted?: number;
}

export interface DrawnNode {
  name: string;
  label: string;
  caption: string;
  kind: string;
  x: number;
  y: number;
  w: number;
  h: number;
}
export interface DrawnEdge {
  from: string;
  to: string;
  kind: string;
  points: [number, number][];
}
export interface Field {
  name: string;
  type: string;
  reducer: string;
}
export interface Drawing {
  name: string;
  width: number;
  height: number;
  nodes: DrawnNode[];
  edges: DrawnEdge[];
  fields: Field[];
}

export interface Routes {
  about: About;
  approvals: Inbox;
  threads: Listing;
  thread: Thread;
  step: Step;
  tasks: Tasks;
  value: Value;
  graph: Drawing;
  graphs: Input[];
  messages: { messages: Message[]; earlier: number };
  seal: Seal;
  forks: Forks;
  verify: Verdict;
}
