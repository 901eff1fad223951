// Names for the shapes in the OpenAPI document, from which schema.d.ts is generated.
import type { components, paths } from "./schema";

type Schemas = components["schemas"];

export type Affected = Schemas["AffectedMemory"];
export type Approval = Schemas["Approval"];
export type Audit = Schemas["AuditMemoryResponse"];
export type Bucket = Schemas["Bucket"];
export type Caller = Schemas["Caller"];
export type Count = Schemas["Count"];
export type Decision = Schemas["MemoryDecision"];
export type Deed = Schemas["Deed"];
export type DiffedFile = Schemas["DiffedFile"];
export type Histogram = Schemas["HistogramResponse"];
export type Hit = Schemas["SearchHit"];
export type Memory = Schemas["MemoryItem"];
export type MemoryUndo = Schemas["MemoryUndo"];
export type Plan = Schemas["UndoPlan"];
export type Revision = Schemas["Revision"];
export type Row = Schemas["ActivityRow"];
export type RuleList = Schemas["RuleList"];
export type Run = Schemas["Run"];
export type Status = Schemas["StatusResponse"];
export type Summary = Schemas["SummarizeActivityResponse"];
export type Suspension = Schemas["Suspension"];
export type ToolChange = Schemas["ToolChange"];
export type Turn = Schemas["Turn"];
export type UndoFile = Schemas["UndoFile"];
export type UndoStep = Schemas["UndoStep"];
export type Verdict = Schemas["Verdict"];

export type Filter = NonNullable<paths["/api/v1/activity/summary"]["get"]["parameters"]["query"]>;
export type Traced = NonNullable<paths["/api/v1/trace"]["get"]["parameters"]["query"]>;
