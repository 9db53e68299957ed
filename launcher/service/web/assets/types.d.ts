// What the pages read of a job and its result. docs/formats.md describes the result.

export type State = "accepted" | "queued" | "running" | "finished";

export type Verdict =
  | "passed"
  | "wrong_answer"
  | "compile_error"
  | "crashed"
  | "timed_out"
  | "invalid_result"
  | "no_device"
  | "cancelled"
  | "error";

export type Outcome = "passed" | "partly_passed" | "gate_undecided" | "gate_failed" | "failed" | "not_carried_out";

/** This is all that the page of a private job is told. */
export interface PrivateJob {
  state: State;
  mode: "private";
  verdict: Verdict | null;
}

interface JobFields {
  state: State;
  phase: string;
  status: string;
  position: number | null;
  gpu: string;
  local: boolean;
  task: string | null;
  user: string | null;
  run: { id: number; html_url: string | null } | null;
  cancel_requested: boolean;
  created_at: string;
  queued_at: string | null;
  started_at: string | null;
  finished_at: string | null;
  expires_at: string | null;
  verdict: Verdict | null;
  outcome?: Outcome | null;
  score: number | null;
  machine: string | null;
  discarded_runs: DiscardedRun[];
}

/** A run that gave no score, because its machine was clearly slower or faster than usual. */
export interface DiscardedRun {
  reason: string;
  run: { id: number; html_url: string | null };
  at: string;
}

/** The page reads this from job.json. */
export interface Job extends JobFields {
  mode: "test" | "benchmark" | "leaderboard" | "profile" | "compile";
  result: Result | null;
  perfetto_ui: string;
  profile_url: string | null;
  trouble: string | null;
}

/** The operator's page reads this from /v1/jobs. */
export interface ListedJob extends JobFields {
  id: string;
  mode: string;
  page_url: string;
}

export interface Queue {
  gpu: string;
  queued_jobs: number;
  running_jobs: number;
  available_runners: number | null;
  status: "available" | "unavailable";
  error: string | null;
}

export interface Queues {
  queues: Queue[];
  local: Queue | null;
  troubles: string[];
  trouble_scope: "all" | "github" | "queues" | null;
}

export interface Machine {
  name: string;
  gpu: string;
  device: string | null;
  driver: string | null;
  status: "ok" | "slow" | "fast" | "unknown";
  speed: number | null;
  last_seen_at: string;
  recent_jobs: number;
  recent_errors: number;
  recent_discarded: number;
}

export interface Runners {
  gpu: string;
  idle: number;
  busy: number;
  offline: number;
}

/** The service's own token has no user. */
export interface Caller {
  user: string | null;
  role: "submit" | "admin";
}

/** The service fills in the keys that kernelbot's runner lacks, with empty values. */
export interface Result {
  verdict: Verdict;
  summary: Summary;
  hint?: string;
  warnings: string[];
  system: { gpu: string; device_count: number; cpu: string; runtime: string; platform: string; torch: string };
  task: { sha256?: string };
  submission?: { name: string; sha256: string };
  defines?: Record<string, unknown>;
  label?: string;
  commit?: { sha: string; branch?: string; dirty?: boolean };
  sanitizer?: string;
  baseline?: string;
  speedup?: Speedup | null;
  timing?: Timing;
  machine: {
    name?: string;
    cpu_count?: number;
    memory_bytes?: number;
    gpu_memory_bytes?: number;
    gpu_arch?: string;
    driver_version?: string;
    compiler?: string;
    compiler_version?: string;
  };
  isolation: string;
  runs: Record<string, Stage>;
  artifacts: Artifact[];
  audit?: Audit;
  variants?: Variant[];
  gate?: string;
  candidates?: Candidate[];
  exploration?: Exploration;
  task_check?: TaskCheck;
  private_failure?: string;
}

export interface Exploration {
  checked: number;
  dropped: number;
  shortfall: string;
  failures: { spec: string; mixed: boolean; reason: string; replay: string; seed: number | null }[];
}

export interface TaskCheck {
  status: "sound" | "blind" | "broken" | "untried";
  problems: string[];
  notes: string[];
  trials: { description: string; tried: number; accepted: string[]; fault: boolean }[];
  inputs_depend_on_seed: boolean | null;
}

export interface Speedup {
  value: number;
  low: number | null;
  high: number | null;
  baseline_ns: number;
}

export interface Timing {
  start: "warm" | "cold";
  why_cold: string;
  phases: { name: string; seconds: number }[];
  device_seconds?: number;
}

export interface Candidate {
  index: number;
  task?: string;
  submission?: string;
  label?: string;
  verdict: Verdict;
  reason: string;
  time_ns: number | null;
  speedup: Speedup | null;
  score?: number | null;
  audit?: Audit["status"] | null;
}

export interface Summary {
  outcome: Outcome;
  caveat: string;
  failures: Failure[];
  stages: StageSummary[];
  build_stage: string | null;
  variant_notes: string[];
  audit_note: string;
  score_unverified: boolean;
  speedup_note: string;
  batch_note: string;
  best_variant: string | null;
  compared_cases: ComparedCase[];
  warnings: string[];
}

export interface Failure {
  variant: string | null;
  stage: string | null;
  verdict: Verdict;
  case: number | null;
  cause: string;
  detail: string;
  detail_kind: "none" | "compiler" | "case_message" | "traceback" | "standard_error";
}

export interface StageSummary {
  key: string;
  title: string;
  passed_cases: number;
  total_cases: number;
}

export interface Case {
  index: number;
  spec: string;
  status: "pass" | "fail" | null;
  message?: string;
  mean_ns?: number | null;
}

export interface TimedCase extends Case {
  runs: number | null;
  mean_ns: number;
  median_ns: number | null;
  err_ns: number | null;
  best_ns: number | null;
  worst_ns: number | null;
  bytes_per_second?: number | null;
  flops_per_second?: number | null;
  speedup?: Speedup;
}

export interface Audit {
  status: "confirmed" | "refuted" | "inconclusive" | "unsupported";
  reason: string;
  cases: { spec: string; claimed_ns: number; audited_ns: number; resolution_ns: number; reference_ns?: number }[];
}

export interface Variant {
  name: string;
  verdict: Verdict;
  time_ns: number | null;
  change: Change | null;
  speedup?: Speedup | null;
}

export interface Change {
  percent: number;
  low_percent: number | null;
  high_percent: number | null;
}

export interface ComparedCase {
  spec: string;
  before_ns: number | null;
  after_ns: number | null;
  change: Change | null;
}

export interface Command {
  success: boolean;
  command: string;
  stdout: string;
  stderr: string;
  exit_code: number;
}

export interface Run extends Command {
  duration: number;
  result: Record<string, string>;
}

export interface Stage {
  start: string;
  end: string;
  compilation: Command | null;
  run: Run | null;
  profile: { profiler: string; download_url: string | null } | null;
  verdict: Verdict;
  warnings: string[];
  cases: Case[];
  resources: { name: string; registers: number; shared_bytes: number; spills: number; stack_bytes?: number | null }[];
  usage: { cpu_seconds: number; peak_memory_bytes: number } | null;
  trace_id?: string | null;
  kernels?: Kernel[];
  dropped_metadata?: string[];
  share_url?: string | null;
  perfetto_url?: string | null;
  trace_url?: string;
}

export type StartedStage = Stage & { run: Run };

export type ShownStage = StageSummary & { stage: StartedStage; failure?: Failure; isDeciding: boolean };

/** The other members come from a trace that the submission could write, so they may hold anything. */
export interface Kernel {
  name: string;
  calls: number;
  total_ns: number;
  [detail: string]: unknown;
}

export interface Artifact {
  name: string;
  size_in_bytes: number;
  expired: boolean;
  expires_at: string | null;
  public_download_url: string;
}
