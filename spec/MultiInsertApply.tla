-------------------------- MODULE MultiInsertApply --------------------------
(***************************************************************************)
(* A logical replication apply worker that buffers INSERTs and writes them *)
(* with table_multi_insert, and the rules under which nobody can tell.     *)
(*                                                                         *)
(* Modelled: plain, spooled and parallel apply; subtransactions and their  *)
(* aborts; two-phase commit; partitions; unique conflicts, invalid rows    *)
(* and tables that can't be opened; user code that reads tables; an error  *)
(* followed by a retry or a skip; a crash and a restart from the origin.   *)
(*                                                                         *)
(* Left out: memory, snapshots and resource owners; the text of errors;    *)
(* TOAST; DDL; table synchronisation; other writers on the subscriber, and *)
(* so lock waits. The leader and the parallel workers take turns in stream *)
(* order, so one buffer stands for that of whichever is running.           *)
(*                                                                         *)
(* Checked, and defined at the end:                                        *)
(*   - the worker refines HEAD's, which applies one row at a time;         *)
(*   - no row is lost, repeated or reordered;                              *)
(*   - both workers commit the same state, stop at the same first error,   *)
(*     and show user code the same rows;                                   *)
(*   - the buffer is bounded, and empty at every boundary;                 *)
(*   - the origin is never ahead of the data;                              *)
(*   - everything sent is applied in the end, or apply stops at an error.  *)
(*                                                                         *)
(* Name a rule in Off, and TLC shows what goes wrong without it.           *)
(* Subscriber.tla has HEAD's handling of each message, Publisher.tla the   *)
(* messages, and Bounds.tla the limits of the search.                      *)
(***************************************************************************)
EXTENDS Subscriber

CONSTANTS
    MaxRows,            \* flush once the buffer has this many rows,
    MaxBytes,           \* or this many bytes
    Partitions,         \* the tables that are leaves of one partitioned table
    AcrossRelations,    \* may one buffer hold rows of several relations?
    Off                 \* the rules that are switched off

Rules == {
    \* Which rows may wait in the buffer:
    "FirstRowSingly", "IneligibleSingly",
    \* When they must be written:
    "FlushAtRowLimit", "FlushAtByteLimit", "FlushOnRelationSwitch",
    "FlushOnSubxactChange", "FlushOnOtherMessage", "FlushAtStreamStop",
    "FlushAtSpoolEnd", "FlushAtCommit", "FlushAtPrepare",
    \* How they are written:
    "ReplayFailedBatch", "AdvanceCommandCounter", "IndexInArrivalOrder",
    \* What follows an error or a crash:
    "DiscardOnError", "RestartFromOrigin" }

\* What version 1 of the patch posted to pgsql-hackers does without. It keeps
\* tables with BEFORE triggers out of batches, but no other user code.
PostedPatchOmits == {
    "FirstRowSingly", "IneligibleSingly", "FlushOnSubxactChange",
    "FlushAtSpoolEnd", "ReplayFailedBatch", "AdvanceCommandCounter" }

ASSUME /\ MaxRows >= 1 /\ MaxBytes >= 1 /\ Partitions \subseteq Tables
       /\ AcrossRelations \in BOOLEAN /\ Off \subseteq Rules

On(rule) == rule \notin Off

VARIABLES
    sub,        \* the batching subscriber; see FreshSubscriber for its fields
    buffer,     \* the LSNs of inserts accepted and not yet written, in arrival order
    run,        \* the eligible relations opened by this unbroken run of inserts
    head        \* an unpatched subscriber that is fed the same messages

vars == <<wal, rare, sub, buffer, run, head>>

Init ==
    /\ wal = <<>> /\ rare = 0
    /\ sub = FreshSubscriber /\ head = FreshSubscriber
    /\ buffer = <<>> /\ run = {}

-----------------------------------------------------------------------------
(* Which rows may wait in the buffer                                       *)

\* The relation that a message names. Routing finds the leaf later.
Target(table) == IF table \in Partitions THEN "partitioned" ELSE table

\* User code would notice that earlier rows of its batch are missing. One such
\* leaf rules out the whole partitioned table.
Eligible(target) == On("IneligibleSingly") => \A t \in Observers : Target(t) # target

\* Writing a batch doesn't repeat the checks made when a relation is opened.
\* The run's first row has passed them, and holds the lock that keeps them true.
MayBuffer(m) ==
    /\ Eligible(Target(m.table))
    /\ On("FirstRowSingly") => Target(m.table) \in run

RunAfter(m) ==
    (IF AcrossRelations THEN run ELSE {}) \cup
    (IF Eligible(Target(m.table)) THEN {Target(m.table)} ELSE {})

-----------------------------------------------------------------------------
(* When they must be written                                               *)

RECURSIVE Bytes(_)
Bytes(lsns) == IF lsns = <<>> THEN 0 ELSE wal[Head(lsns)].size + Bytes(Tail(lsns))

\* The first rule that calls for a flush before the worker goes on, or "none".
FlushDue ==
    LET step == Step(sub)
        m == Current(sub)
        spooled == Delivery(m.xid) = "spooled"
    IN
    IF buffer = <<>> THEN "none"

    ELSE IF On("FlushAtRowLimit") /\ Len(buffer) >= MaxRows
    THEN "FlushAtRowLimit"

    ELSE IF On("FlushAtByteLimit") /\ Bytes(buffer) >= MaxBytes
    THEN "FlushAtByteLimit"

    \* apply_handle_insert: this row would go singly, ahead of the buffered ones.
    ELSE IF On("FlushOnRelationSwitch") /\ step = "insert" /\ Target(m.table) \notin run
    THEN "FlushOnRelationSwitch"

    \* pa_start_subtrans: the parent's rows would land in the child's savepoint.
    ELSE IF /\ On("FlushOnSubxactChange") /\ step = "insert"
            /\ m.subxid # wal[Last(buffer)].subxid /\ Delivery(m.xid) = "parallel"
    THEN "FlushOnSubxactChange"

    \* apply_dispatch: an UPDATE, DELETE or TRUNCATE would miss buffered rows.
    ELSE IF On("FlushOnOtherMessage") /\ step \in {"delete", "other"}
    THEN "FlushOnOtherMessage"

    \* apply_handle_stream_stop: an abort may be next, and it only undoes the heap.
    ELSE IF On("FlushAtStreamStop") /\ step = "stream stop"
    THEN "FlushAtStreamStop"

    \* apply_spooled_messages: STREAM COMMIT or PREPARE passed apply_dispatch
    \* before the replay filled the buffer, so no message is left to cause a flush.
    ELSE IF On("FlushAtSpoolEnd") /\ step \in {"commit", "prepare"} /\ spooled
    THEN "FlushAtSpoolEnd"

    \* apply_handle_commit
    ELSE IF On("FlushAtCommit") /\ step = "commit" /\ ~spooled
    THEN "FlushAtCommit"

    \* apply_handle_prepare
    ELSE IF On("FlushAtPrepare") /\ step = "prepare" /\ ~spooled
    THEN "FlushAtPrepare"

    ELSE "none"

-----------------------------------------------------------------------------
(* How they are written: check every row, fill the heaps, then the indexes *)

Row(i) == wal[buffer[i]]
First(positions, Precedes(_, _)) ==
    CHOOSE i \in positions : \A j \in positions \ {i} : Precedes(i, j)
ArrivedBefore(i, j) == i < j

\* One table_multi_insert for each table. No row sees another of its batch.
HeapsFilled ==
    LET RowsOf(t) == SelectSeq(buffer, LAMBDA lsn: wal[lsn].table = t)
        Entries(lsns) == [i \in DOMAIN lsns |-> Entry(sub, lsns[i])]
    IN [sub EXCEPT !.heap = [t \in Tables |-> sub.heap[t] \o Entries(RowsOf(t))]]

\* ExecInsertIndexTuples finds the conflicts, so its order decides which comes
\* first. Going table by table, as the heap writes do, would change that.
IndexedBefore(i, j) ==
    LET Group(k) == First({n \in 1..k : Row(n).table = Row(k).table}, ArrivedBefore) IN
    IF On("IndexInArrivalOrder") \/ Row(i).table = Row(j).table THEN i < j
    ELSE Group(i) < Group(j)

ConflictsInBatch(i) == \E j \in 1..(i - 1) : Row(j).table = Row(i).table /\ Row(j).key = Row(i).key

\* CheckAndReportConflict locks the other row. It can't, if that row was
\* written by the current command.
ConflictKind(i) ==
    IF On("AdvanceCommandCounter") \/ Exists(sub, Row(i)) THEN "conflict" ELSE "invisible tuple"

\* An invalid row is found before any conflict, even an earlier row's. So that
\* error is dropped, and the single-row path raises the one that HEAD would.
Flushed ==
    LET invalid == {i \in DOMAIN buffer : ~Row(i).valid}
        conflicts == {i \in DOMAIN buffer : Exists(sub, Row(i)) \/ ConflictsInBatch(i)}
    IN  IF invalid # {}
        THEN IF On("ReplayFailedBatch") THEN ApplyInserts(sub, buffer)
             ELSE Raise(sub, "invalid", buffer[First(invalid, ArrivedBefore)])
        ELSE IF conflicts # {}
        THEN LET i == First(conflicts, IndexedBefore) IN Raise(sub, ConflictKind(i), buffer[i])
        ELSE HeapsFilled

Flush(reason) ==
    /\ buffer # <<>> /\ ~Failed(sub) /\ FlushDue = reason
    /\ sub' = Flushed
    /\ buffer' = IF Failed(sub') /\ ~On("DiscardOnError") THEN buffer ELSE <<>>
    /\ UNCHANGED <<wal, rare, run, head>>

-----------------------------------------------------------------------------
(* The worker's actions                                                    *)

FlushAtRowLimit       == On("FlushAtRowLimit")       /\ Flush("FlushAtRowLimit")
FlushAtByteLimit      == On("FlushAtByteLimit")      /\ Flush("FlushAtByteLimit")
FlushOnRelationSwitch == On("FlushOnRelationSwitch") /\ Flush("FlushOnRelationSwitch")
FlushOnSubxactChange  == On("FlushOnSubxactChange")  /\ Flush("FlushOnSubxactChange")
FlushOnOtherMessage   == On("FlushOnOtherMessage")   /\ Flush("FlushOnOtherMessage")
FlushAtStreamStop     == On("FlushAtStreamStop")     /\ Flush("FlushAtStreamStop")
FlushAtSpoolEnd       == On("FlushAtSpoolEnd")       /\ Flush("FlushAtSpoolEnd")
FlushAtCommit         == On("FlushAtCommit")         /\ Flush("FlushAtCommit")
FlushAtPrepare        == On("FlushAtPrepare")        /\ Flush("FlushAtPrepare")

\* Flushing when no rule asks for it is always allowed: around a row that needs
\* TOAST, say, or while the publisher is quiet.
FlushEarly == buffer # <<>> /\ Flush("none")

\* The worker handles a message once no flush is due. HEAD handles it too.
Handles(steps) ==
    /\ Step(sub) \in steps /\ FlushDue = "none"
    /\ UNCHANGED <<wal, rare>>

BufferInsert ==
    /\ Handles({"insert"}) /\ MayBuffer(Current(sub))
    /\ sub' = Accept(sub) /\ head' = Dispatch(head)
    /\ buffer' = Append(buffer, CurrentLsn(sub))
    /\ run' = RunAfter(Current(sub))

AsInHead == sub' = Dispatch(sub) /\ head' = Dispatch(head) /\ UNCHANGED buffer

InsertSingly ==
    /\ Handles({"insert"}) /\ ~MayBuffer(Current(sub))
    /\ AsInHead
    /\ run' = RunAfter(Current(sub))

EndsRun == AsInHead /\ run' = {}

ApplyOtherChange == Handles({"delete", "other"}) /\ EndsRun
SpoolChange      == Handles({"spool"}) /\ EndsRun
SkipChange       == Handles({"skip"}) /\ EndsRun
StartOrStop      == Handles({"begin", "stream start", "stream stop"}) /\ EndsRun
StreamAbort      == Handles({"stream abort"}) /\ EndsRun
Commit           == Handles({"commit"}) /\ EndsRun
Prepare          == Handles({"prepare"}) /\ EndsRun
FinishPrepared   == Handles({"commit prepared", "rollback prepared"}) /\ EndsRun

\* DisableSubscriptionAndExit. Raise has already rolled the transaction back.
ReportError ==
    /\ Failed(sub) /\ ~sub.stopped
    /\ sub' = Reported(sub) /\ head' = Reported(head)
    /\ UNCHANGED <<wal, rare, buffer, run>>

Worker ==
    \/ BufferInsert \/ InsertSingly \/ ApplyOtherChange \/ SpoolChange \/ SkipChange
    \/ StartOrStop \/ StreamAbort \/ Commit \/ Prepare \/ FinishPrepared
    \/ FlushAtRowLimit \/ FlushAtByteLimit \/ FlushOnRelationSwitch
    \/ FlushOnSubxactChange \/ FlushOnOtherMessage \/ FlushAtStreamStop
    \/ FlushAtSpoolEnd \/ FlushAtCommit \/ FlushAtPrepare
    \/ ReportError

-----------------------------------------------------------------------------
(* The rest of the world                                                   *)

\* The worker never looks ahead, so a message need not arrive until it waits.
Publish ==
    /\ sub.inbox = <<>> /\ ~Failed(sub) /\ FlushDue = "none"
    /\ SendMessage
    /\ sub' = Received(sub, NextLsn) /\ head' = Received(head, NextLsn)
    /\ UNCHANGED <<buffer, run>>

\* replorigin_session_get_progress. What was received may not have been applied.
Restart(batching, unpatched) ==
    /\ sub' = Restarted(batching, IF On("RestartFromOrigin") THEN sub.origin ELSE Len(wal))
    /\ head' = Restarted(unpatched, head.origin)
    /\ run' = {}
    /\ UNCHANGED wal

\* ALTER SUBSCRIPTION ... ENABLE, after deleting a local row that was in the way.
Retry ==
    /\ sub.stopped /\ Use({"retry"})
    /\ Restart(Repaired(sub, sub.error), Repaired(head, sub.error))
    /\ UNCHANGED buffer

\* ALTER SUBSCRIPTION ... SKIP, then ENABLE.
Skip ==
    /\ sub.stopped /\ Use({"skip"})
    /\ Restart(Skipping(sub, sub.error), Skipping(head, sub.error))
    /\ UNCHANGED buffer

Crash ==
    /\ ~sub.stopped /\ Use({"crash"})
    /\ Restart(sub, head)
    /\ buffer' = <<>>

Next == Worker \/ FlushEarly \/ Publish \/ Retry \/ Skip \/ Crash

Spec == Init /\ [][Next]_vars

\* The worker keeps working, and the publisher ends its transactions. Nobody is
\* obliged to flush early, or to attend to a stopped subscription.
FairSpec == Spec /\ WF_vars(Worker) /\ WF_vars(Publish)

-----------------------------------------------------------------------------
(* Properties                                                              *)

\* Count the buffered rows as already applied, one by one. Then each step of
\* this worker is a step of HEAD's or changes nothing, as every flush must.
\* Applying rows never commits, prepares, moves the origin or reports an error,
\* so those are compared as they are.
Unpatched == INSTANCE SingleRowApply WITH sub <- ApplyInserts(sub, buffer)
RefinesSingleRow == Unpatched!Spec

Lsns(entries) == [i \in DOMAIN entries |-> entries[i].lsn]

Kept(x, t) ==
    Lsns(SelectSeq(sub.heap[t], LAMBDA e: XidOf(e) = x /\ wal[e.lsn].op = "insert"))
Owed(x, t) == IF x \in sub.skipped THEN <<>> ELSE SurvivingInserts(x, t)

\* Judged by the publisher's stream alone, in case HEAD is modelled wrongly too.
NoRowLostRepeatedOrReordered == \A x \in Durable(sub), t \in Tables : Kept(x, t) = Owed(x, t)

\* What the origin has passed is never sent again.
OriginNotAheadOfData ==
    LET passed == Range(SubSeq(wal, 1, sub.origin))
        Passed(ops) == {m.xid : m \in {m \in passed : m.op \in ops}}
    IN \A x \in Passed({"commit", "prepare"}) \ Passed({"rollback prepared"}) :
        /\ x \in Durable(sub)
        /\ \A t \in Tables : Range(Owed(x, t)) \subseteq Range(Kept(x, t))

CommittedState(s) ==
    <<s.committed, s.prepared, s.origin,
      [t \in Tables |-> Lsns(SelectSeq(s.heap[t], LAMBDA e: XidOf(e) \in Durable(s)))]>>

SameCommittedState == CommittedState(sub) = CommittedState(head)

\* HEAD may fail sooner, while the row at fault is still in the buffer.
SameFirstError == Failed(sub) \/ buffer = <<>> => sub.error = head.error

SameView ==
    \A t \in Observers : \A ours \in Range(sub.heap[t]), theirs \in Range(head.heap[t]) :
        ours.lsn = theirs.lsn => ours.saw = theirs.saw

\* Only the newest row may take the buffer to the byte limit or past it.
BufferBounded ==
    /\ Len(buffer) <= MaxRows
    /\ Bytes(SubSeq(buffer, 1, Len(buffer) - 1)) < MaxBytes

\* No row waits across an error, a new savepoint or any message but an insert.
EmptyAtBoundaries ==
    LET atBoundary == IF Step(sub) = "insert" THEN NeedsSavepoint(sub, Current(sub))
                      ELSE Step(sub) # "wait"
    IN Failed(sub) \/ (atBoundary /\ FlushDue = "none") => buffer = <<>>

CaughtUp ==
    /\ sub.inbox = <<>> /\ sub.spool = PerXid /\ buffer = <<>>
    /\ \A x \in Begun : Finished(x)
    /\ \A m \in Range(wal) : m.op \in {"commit", "commit prepared"} => m.xid \in sub.committed

EverythingIsApplied == <>[](CaughtUp \/ sub.stopped)

-----------------------------------------------------------------------------
(* Bait. TLC must refute these, or the bounds are too tight to show much.  *)

NeverFullOfRowsAlone == ~(Len(buffer) = MaxRows /\ Bytes(buffer) < MaxBytes)
NeverFullOfBytesAlone == ~(Len(buffer) \in 2..(MaxRows - 1) /\ Bytes(buffer) >= MaxBytes)
NeverAlternates == ~\E i \in 3..Len(buffer) :
    Row(i).table = Row(i - 2).table /\ Target(Row(i).table) # Target(Row(i - 1).table)
NeverCommitsAfterRetry == ~\E t \in Tables \ sub.local : sub.heap[t] # <<>> /\ sub.committed # {}
=============================================================================
