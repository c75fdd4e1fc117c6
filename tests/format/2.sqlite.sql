BEGIN TRANSACTION;
CREATE TABLE onward_batches (
    id integer PRIMARY KEY AUTOINCREMENT,
    parent_id bigint,
    token bigint,
    total bigint NOT NULL DEFAULT 0,
    succeeded bigint NOT NULL DEFAULT 0,
    failed bigint NOT NULL DEFAULT 0,
    cancelled bigint NOT NULL DEFAULT 0,
    created_at double precision NOT NULL,
    touched_at double precision NOT NULL,
    finished_at double precision,
    state text NOT NULL,
    called_off boolean NOT NULL DEFAULT false,
    stall_reported boolean NOT NULL DEFAULT false,
    name text,
    on_success text,
    on_failure text,
    on_finish text
    , behind_failure bigint NOT NULL DEFAULT 0, removed_succeeded bigint NOT NULL DEFAULT 0, removed_failed bigint NOT NULL DEFAULT 0, removed_cancelled bigint NOT NULL DEFAULT 0);
INSERT INTO "onward_batches" VALUES(1,NULL,NULL,1,1,0,0,1798909131.276,1798909131.277,1798909131.408,'finished',0,0,'good','{"task":"callback","payload":"{\"label\":\"good on_success\"}","delay":0.0}','{"task":"callback","payload":"{\"label\":\"good on_failure\"}","delay":0.0}','{"task":"callback","payload":"{\"label\":\"good on_finish\"}","delay":0.0}',0,0,0,0);
INSERT INTO "onward_batches" VALUES(2,NULL,NULL,3,1,1,1,1798909131.278,1798909131.281,1798909131.425,'finished',0,0,'bad','{"task":"callback","payload":"{\"label\":\"bad on_success\"}","queue":"paused","delay":0.0}','{"task":"callback","payload":"{\"label\":\"bad on_failure\"}","queue":"paused","delay":0.0}','{"task":"callback","payload":"{\"label\":\"bad on_finish\"}","queue":"paused","delay":0.0}',1,0,0,0);
INSERT INTO "onward_batches" VALUES(3,NULL,NULL,1,0,0,1,1798909131.283,1798909131.287,1798909131.287,'finished',1,0,'called off',NULL,NULL,NULL,0,0,0,0);
INSERT INTO "onward_batches" VALUES(4,NULL,NULL,3,1,1,1,1798909131.289,1798909131.331,1798909131.331,'finished',0,0,'emptied',NULL,NULL,NULL,0,1,1,1);
INSERT INTO "onward_batches" VALUES(8,NULL,NULL,1,0,0,0,1798909131.499,1798909131.501,NULL,'open',0,1,'open','{"task":"callback","payload":"{\"label\":\"open on_success\"}","delay":0.0}','{"task":"callback","payload":"{\"label\":\"open on_failure\"}","delay":0.0}','{"task":"callback","payload":"{\"label\":\"open on_finish\"}","delay":0.0}',0,0,0,0);
INSERT INTO "onward_batches" VALUES(9,NULL,562402863547063292,2,0,0,0,1798909132.628,1798909132.63,NULL,'sealed',0,0,'outer','{"task":"callback","payload":"{\"label\":\"outer on_success\"}","delay":0.0}','{"task":"callback","payload":"{\"label\":\"outer on_failure\"}","delay":0.0}','{"task":"callback","payload":"{\"label\":\"outer on_finish\"}","delay":0.0}',0,0,0,0);
INSERT INTO "onward_batches" VALUES(10,9,562402863547063292,1,0,0,0,1798909132.629,1798909132.63,NULL,'sealed',0,0,'inner','{"task":"callback","payload":"{\"label\":\"inner on_success\"}","delay":0.0}','{"task":"callback","payload":"{\"label\":\"inner on_failure\"}","delay":0.0}','{"task":"callback","payload":"{\"label\":\"inner on_finish\"}","delay":0.0}',0,0,0,0);
CREATE TABLE onward_change_targets (
    list_id bigint NOT NULL,
    position bigint NOT NULL,
    created_at double precision NOT NULL,
    jobs text NOT NULL,
    PRIMARY KEY (list_id, position)
    );
INSERT INTO "onward_change_targets" VALUES(41378861959783449,0,1798909132.644,'{"ids":[20,12,11],"unfinished":[],"latest":1798909131.422}');
INSERT INTO "onward_change_targets" VALUES(41378861959783449,1,1798909132.644,'{"ids":[14],"unfinished":[],"latest":1798909131.41}');
CREATE TABLE onward_changes (
    id text  PRIMARY KEY,
    created_at double precision NOT NULL,
    definition text NOT NULL,
    result text
    );
INSERT INTO "onward_changes" VALUES('731dd44858fd6a5e36fd04cc',1798909132.645,'{"rule":{"action":"retry","states":["failed"],"by_id":false},"list_id":41378861959783449,"filters":{"state":"failed"},"states":{"failed":4},"sample":[20,14,12,11],"left_out":{},"effects":{"dependants":2,"children":0,"parents":0,"job_ids":[21,56],"batch_count":1,"batches":[{"id":2,"name":"bad","callbacks":{}}]}}',NULL);
INSERT INTO "onward_changes" VALUES('6180ae957a239f55e92c4216',1798909132.647,'{"rule":{"action":"retry","states":["failed","cancelled","scheduled"],"by_id":false},"list_id":2188623788176691,"filters":{"task":"none"},"states":{},"sample":[],"left_out":{},"effects":{"dependants":0,"children":0,"parents":0,"job_ids":[],"batch_count":0,"batches":[]}}','{"changed":0,"asked_to_stop":0,"passed_over":{},"also_cancelled":0,"finished_batches":0,"batch_outcome":null}');
CREATE TABLE onward_checkpoints (
    job_id bigint NOT NULL,
    kind text NOT NULL,
    name text  NOT NULL,
    saved_at double precision NOT NULL,
    fingerprint text,
    value text, path text, started_at double precision, turn integer NOT NULL DEFAULT 0, wait text, topic text, deadline double precision, error text, failures integer NOT NULL DEFAULT 0, passed boolean NOT NULL DEFAULT false,
    PRIMARY KEY (job_id, kind, name)
    );
INSERT INTO "onward_checkpoints" VALUES(11,'step','plan',1798909131.37,NULL,'"then"','["plan"]',1.79890913135792255401e+09,3,NULL,NULL,NULL,NULL,0,0);
INSERT INTO "onward_checkpoints" VALUES(17,'step','charge',1798909131.368,NULL,NULL,'["charge"]',1798909131.368,2,NULL,NULL,NULL,'{"message": "Declined: (UUID(''00000000-0000-0000-0000-000000000007''), ''then'')", "classes": ["tests.format.shop:Declined", "builtins:Exception", "builtins:BaseException"], "args": [{"class": "uuid:UUID", "json": "\"00000000-0000-0000-0000-000000000007\""}, "then"], "fields": {}}',0,1);
INSERT INTO "onward_checkpoints" VALUES(17,'step','flaky',1798909131.372,NULL,'"then"','["flaky"]',1.79890913136891198156e+09,5,NULL,NULL,NULL,'{"message": "IndexError: list index out of range", "classes": ["builtins:IndexError", "builtins:LookupError", "builtins:Exception", "builtins:BaseException"], "args": ["list index out of range"], "fields": {}}',1,0);
INSERT INTO "onward_checkpoints" VALUES(17,'step','first',1798909131.373,NULL,'"then"','["first"]',1.79890913137252855301e+09,6,'receive','note',1798909191.372,NULL,0,0);
INSERT INTO "onward_checkpoints" VALUES(17,'step','one',1798909131.42,NULL,'null','["one"]',1.79890913137357831e+09,8,'call',NULL,NULL,NULL,0,0);
INSERT INTO "onward_checkpoints" VALUES(11,'step','walk',1798909131.412,NULL,NULL,'["walk"]',1.79890913140065455437e+09,7,NULL,NULL,NULL,'{"message": "Abort: called off", "classes": ["onward.errors:Abort", "onward.errors:OnwardError", "builtins:Exception", "builtins:BaseException"], "args": ["called off"], "fields": {}}',0,0);
INSERT INTO "onward_checkpoints" VALUES(11,'cursor','walk > rows',1798909131.404,NULL,'[2,"2020-01-02"]','["walk","rows"]',1798909131.404,6,NULL,NULL,NULL,NULL,0,0);
INSERT INTO "onward_checkpoints" VALUES(17,'step','two',1798909131.428,NULL,NULL,'["two"]',1.79890913142151403431e+09,9,'gather',NULL,NULL,NULL,0,0);
INSERT INTO "onward_checkpoints" VALUES(34,'step','plan',1798909132.041,NULL,'"then"','["plan"]',1798909132.03879,3,NULL,NULL,NULL,NULL,0,0);
INSERT INTO "onward_checkpoints" VALUES(34,'step','walk',1798909132.046,NULL,NULL,'["walk"]',1.79890913204575061791e+09,5,NULL,NULL,NULL,NULL,0,0);
INSERT INTO "onward_checkpoints" VALUES(34,'cursor','walk > rows',1798909132.046,NULL,'[2,"2020-01-02"]','["walk","rows"]',1798909132.046,6,NULL,NULL,NULL,NULL,0,0);
CREATE TABLE onward_children (
    parent_id bigint NOT NULL,
    child_id bigint NOT NULL,
    position integer NOT NULL,
    depth integer NOT NULL,
    owned boolean NOT NULL,
    name text  NOT NULL,
    task text NOT NULL,
    state text,
    result text,
    PRIMARY KEY (parent_id, name, position)
    );
INSERT INTO "onward_children" VALUES(17,24,0,1,1,'one','plain','succeeded','"then"');
INSERT INTO "onward_children" VALUES(17,29,0,1,1,'two','plain',NULL,NULL);
INSERT INTO "onward_children" VALUES(17,30,1,1,1,'two','plain','cancelled',NULL);
CREATE TABLE onward_format (version integer PRIMARY KEY, oldest_jobs integer NOT NULL DEFAULT 2);
INSERT INTO "onward_format" VALUES(1,2);
INSERT INTO "onward_format" VALUES(2,2);
CREATE TABLE onward_history (
    id integer PRIMARY KEY,
    finished_at double precision NOT NULL,
    priority integer NOT NULL DEFAULT 0,
    attempt integer NOT NULL DEFAULT 0,
    created_at double precision NOT NULL,
    run_at double precision NOT NULL,
    started_at double precision,
    worker_id bigint,
    batch_id bigint,
    reports_on bigint,
    token bigint,
    state text NOT NULL,
    task text  NOT NULL,
    queue text  NOT NULL,
    once boolean NOT NULL DEFAULT false,
    watched boolean NOT NULL DEFAULT false,
    checkpointed boolean NOT NULL DEFAULT false,
    unique_key text ,
    gates text,
    progress text,
    meta text
,
    errors text,
    result text,
    args text NOT NULL
    , behind_failure boolean NOT NULL DEFAULT false, fair_key text  NOT NULL DEFAULT '', weight double precision, ordered_key text, skips boolean NOT NULL DEFAULT false, holds_key boolean NOT NULL DEFAULT false, secret_keys text  NOT NULL DEFAULT '', options text, expires double precision, tick double precision, keep_until double precision, error_group bigint);
INSERT INTO "onward_history" VALUES(2,1798909131.359,3,1,1798909131.226,1798909131.226,1798909131.35,4,NULL,NULL,4150503738448732916,'succeeded','plain','default',0,1,0,NULL,NULL,NULL,'{"request":"r-1","tags":[1,null]}',NULL,'"then"','{"label":"done"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(3,1798909131.366,0,1,1798909131.232,1798909131.232,1798909131.35,4,NULL,NULL,NULL,'succeeded','typed','default',0,0,0,NULL,NULL,NULL,NULL,NULL,'{"id":"00000000-0000-0000-0000-000000000007","placed":"2020-02-29T12:30:01.000005+05:30","due":["2020-03-01","09:15:00","P1DT0.000001S"],"prices":{"1152921504606846976":"1.10"},"sizes":["L"],"seal":"AP8=","note":"NUL \u0000, ''quotes\", \\, 100%s, a\nline, é and 🚀","weight":0.1,"address":{"town":"Århus"}}','{"label":"typed, done","order":{"id":"00000000-0000-0000-0000-000000000007","placed":"2020-02-29T12:30:01.000005+05:30","due":["2020-03-01","09:15:00","P1DT0.000001S"],"prices":{"1152921504606846976":"1.10"},"sizes":["L"],"seal":"AP8=","note":"NUL \u0000, ''quotes\", \\, 100%s, a\nline, é and 🚀","weight":0.1,"address":{"town":"Århus"}},"where":{"$type":"Path","$value":"a/b"},"rest":[1,2],"extra":{"gift":true}}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(4,1798909131.366,0,1,1798909131.233,1798909131.233,1798909131.35,4,NULL,NULL,NULL,'succeeded','large','default',0,0,0,NULL,NULL,NULL,NULL,NULL,'true','',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(5,1798909131.366,0,1,1798909131.234,1798909131.234,1798909131.35,4,NULL,NULL,NULL,'succeeded','once','default',1,0,0,NULL,NULL,NULL,NULL,NULL,'"then"','{"label":"once, done","hangs":false}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(6,1798909131.366,0,1,1798909131.235,1798909131.235,1798909131.35,4,NULL,NULL,NULL,'succeeded','keyed','default',0,0,0,'account:free againkeyed',NULL,NULL,NULL,NULL,'"then"','{"label":"keyed, done","account":"free again"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(7,1798909131.366,0,1,1798909131.236,1798909131.236,1798909131.35,4,NULL,NULL,NULL,'succeeded','rated','default',0,0,0,NULL,'[["rate/3600s:mailer",1,3600.0]]',NULL,NULL,NULL,'"then"','{"label":"rated, done"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(9,1798909131.366,0,1,1798909131.252,1798909131.252,1798909131.35,4,NULL,NULL,NULL,'succeeded','particular','default',0,0,0,NULL,NULL,NULL,NULL,NULL,'"then"','{"label":"own options, done"}',0,'',NULL,NULL,0,0,'','{"on_failure":{"task":"alert","payload":"{\"job_id\":9007199254740991}","delay":0.0},"retention":{"succeeded":25920000000.0}}',25920000000.0,1798909131.248,27718909131.366,NULL);
INSERT INTO "onward_history" VALUES(11,1798909131.415,0,1,1798909131.257,1798909131.257,1798909131.398,4,NULL,NULL,NULL,'failed','resumable','default',0,0,1,NULL,NULL,'[2,5]',NULL,'[{"attempt":1,"at":"2027-01-02T16:58:51.414000Z","message":"Abort: called off","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 142, in resumable\n    return job.step(Step(\"plan\", alone=True), era), job.step(\"walk\", walk, aborts)\n                                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"running_job.py\", line 138, in step\n    result: T = call_step(self._calls, name, function, args, kwargs)\n                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"steps.py\", line 63, in call_step\n    return calls.call(options.name, None, execution.perform, partial(stored_value, results))\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"named_calls.py\", line 105, in call\n    value = self._perform(step, lineage, perform)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"named_calls.py\", line 161, in _perform\n    return perform(step)\n           ^^^^^^^^^^^^^\n  File \"steps.py\", line 91, in perform\n    value = self._attempt_until_done(step)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"steps.py\", line 108, in _attempt_until_done\n    return self._attempt(step)\n           ^^^^^^^^^^^^^^^^^^^\n  File \"steps.py\", line 118, in _attempt\n    value = self.function()\n            ^^^^^^^^^^^^^^^\n  File \"shop.py\", line 134, in walk\n    raise Abort(\"called off\")\nonward.errors.Abort: called off\n","exception":"onward.errors.Abort","worker_id":4,"started_at":"2027-01-02T16:58:51.398000Z","dropped":0}]',NULL,'{"label":"failed halfway","aborts":true}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,7375706639234209328);
INSERT INTO "onward_history" VALUES(12,1798909131.41,0,2,1798909131.258,1798909131.258,1798909131.398,4,NULL,NULL,NULL,'failed','broken','default',0,1,0,NULL,NULL,NULL,NULL,'[{"attempt":1,"at":"2027-01-02T16:58:51.365000Z","message":"ValueError: broken in attempt 1","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 105, in broken\n    raise ValueError(f\"broken in attempt {current_job().attempt}\")\nValueError: broken in attempt 1\n","exception":"builtins.ValueError","worker_id":4,"started_at":"2027-01-02T16:58:51.350000Z","dropped":0},{"attempt":2,"at":"2027-01-02T16:58:51.407000Z","message":"ValueError: broken in attempt 2","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 105, in broken\n    raise ValueError(f\"broken in attempt {current_job().attempt}\")\nValueError: broken in attempt 2\n","exception":"builtins.ValueError","worker_id":4,"started_at":"2027-01-02T16:58:51.398000Z","dropped":0}]',NULL,'{"label":"failed"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,1340775283660744536);
INSERT INTO "onward_history" VALUES(13,1798909131.366,0,1,1798909131.26,1798909131.26,1798909131.35,4,NULL,NULL,NULL,'succeeded','skipping','default',0,0,0,NULL,'[["ordered:a",0,0.0]]',NULL,NULL,NULL,'"then"','{"label":"ordered, done","key":"a","token":{"$secret":"6b5c88cd.gAAAAABrOSzL1VlcriNxDi3SOBCx1JDctUv7XmeDlREUsgjeZ2_x-TU03Y-w_VJd3EfmwD7nHwze2zxIQelFYXv3LhbMrEwMXTxBDQNJ7IA7-f98fs6nMsk="}}',0,'a',0.5,'ordered:a',1,0,'
6b5c88cd',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(14,1798909131.41,0,1,1798909131.261,1798909131.261,1798909131.398,4,NULL,NULL,NULL,'failed','holding','default',0,0,0,NULL,'[["ordered:a",0,0.0]]',NULL,NULL,'[{"attempt":1,"at":"2027-01-02T16:58:51.407000Z","message":"Abort: called off","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 180, in holding\n    raise Abort(\"called off\")\nonward.errors.Abort: called off\n","exception":"onward.errors.Abort","worker_id":4,"started_at":"2027-01-02T16:58:51.398000Z","dropped":0}]',NULL,'{"label":"holds its key","key":"a"}',0,'a',2.0,'ordered:a',0,1,'',NULL,NULL,NULL,NULL,4950957586775680939);
INSERT INTO "onward_history" VALUES(18,1798909131.407,0,1,1798909131.277,1798909131.277,1798909131.398,4,1,NULL,NULL,'succeeded','plain','default',0,0,0,NULL,NULL,NULL,NULL,NULL,'"then"','{"label":"good member"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(19,1798909131.407,0,1,1798909131.279,1798909131.279,1798909131.398,4,2,NULL,NULL,'succeeded','plain','default',0,0,0,NULL,NULL,NULL,NULL,NULL,'"then"','{"label":"bad, done"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(20,1798909131.422,0,2,1798909131.279,1798909131.279,1798909131.417,4,2,NULL,NULL,'failed','broken','default',0,1,0,NULL,NULL,NULL,NULL,'[{"attempt":1,"at":"2027-01-02T16:58:51.407000Z","message":"ValueError: broken in attempt 1","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 105, in broken\n    raise ValueError(f\"broken in attempt {current_job().attempt}\")\nValueError: broken in attempt 1\n","exception":"builtins.ValueError","worker_id":4,"started_at":"2027-01-02T16:58:51.398000Z","dropped":0},{"attempt":2,"at":"2027-01-02T16:58:51.422000Z","message":"ValueError: broken in attempt 2","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 105, in broken\n    raise ValueError(f\"broken in attempt {current_job().attempt}\")\nValueError: broken in attempt 2\n","exception":"builtins.ValueError","worker_id":4,"started_at":"2027-01-02T16:58:51.417000Z","dropped":0}]',NULL,'{"label":"bad, failed"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,1340775283660744536);
INSERT INTO "onward_history" VALUES(21,1798909131.424,0,0,1798909131.281,1798909131.281,NULL,NULL,2,NULL,NULL,'cancelled','plain','default',0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"label":"bad, cancelled"}',1,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(22,1798909131.286,0,0,1798909131.284,1798909131.284,NULL,NULL,3,NULL,NULL,'cancelled','plain','default',0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"label":"called off member"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(24,1798909131.407,0,1,1798909131.374,1798909131.374,1798909131.398,4,NULL,NULL,NULL,'succeeded','plain','default',0,1,0,NULL,NULL,NULL,NULL,NULL,'"then"','{"label":"child, done"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(25,1798909131.429,0,1,1798909131.409,1798909131.409,1798909131.417,4,NULL,1,NULL,'succeeded','callback','default',0,0,0,NULL,NULL,NULL,NULL,NULL,'"good: 1 of 1"','{"label":"good on_success"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(26,1798909131.429,0,1,1798909131.409,1798909131.409,1798909131.417,4,NULL,1,NULL,'succeeded','callback','default',0,0,0,NULL,NULL,NULL,NULL,NULL,'"good: 1 of 1"','{"label":"good on_finish"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(30,1798909132.638,0,0,1798909131.427,1798995531.427,NULL,NULL,NULL,NULL,NULL,'cancelled','plain','default',0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"label":"child 2"}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "onward_history" VALUES(58,1798909132.649,0,0,1798909132.648,1798909132.648,NULL,NULL,NULL,NULL,NULL,'cancelled','limited','default',0,0,0,NULL,'[["limit:user:2",1,0.0]]',NULL,NULL,NULL,NULL,'{"label":"cancelled","user":2}',0,'',NULL,NULL,0,0,'',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE onward_hooks (id integer PRIMARY KEY AUTOINCREMENT, hooks text NOT NULL, tasks text NOT NULL);
INSERT INTO "onward_hooks" VALUES(1,'on_deleted','[]');
CREATE TABLE onward_jobs (
    id integer PRIMARY KEY AUTOINCREMENT,
    claim bigint NOT NULL DEFAULT 0,
    priority integer NOT NULL DEFAULT 0,
    attempt integer NOT NULL DEFAULT 0,
    created_at double precision NOT NULL,
    run_at double precision NOT NULL,
    started_at double precision,
    worker_id bigint,
    batch_id bigint,
    reports_on bigint,
    token bigint,
    state text NOT NULL,
    task text  NOT NULL,
    queue text  NOT NULL,
    once boolean NOT NULL DEFAULT false,
    watched boolean NOT NULL DEFAULT false,
    checkpointed boolean NOT NULL DEFAULT false,
    unique_key text ,
    gates text,
    progress text,
    meta text
,
    failures integer NOT NULL DEFAULT 0,
    crashes integer NOT NULL DEFAULT 0,
    resumptions integer NOT NULL DEFAULT 0,
    blockers integer NOT NULL DEFAULT 0,
    light boolean NOT NULL DEFAULT false,
    cancelling boolean NOT NULL DEFAULT false,
    debounce_key text ,
    line text ,
    errors text,
    args text NOT NULL
    , shared boolean NOT NULL DEFAULT false, waits text, fair_key text  NOT NULL DEFAULT '', weight double precision, ordered_key text, skips boolean NOT NULL DEFAULT false, holds_key boolean NOT NULL DEFAULT false, woken_at double precision, secret_keys text  NOT NULL DEFAULT '', options text, expires double precision, tick double precision, first_started_at double precision);
INSERT INTO "onward_jobs" VALUES(1,0,0,0,1798909130.651,1798909130.651,1798909131.15,NULL,NULL,NULL,NULL,'ready','hang','crashing',0,0,0,NULL,NULL,NULL,NULL,0,1,0,0,0,0,NULL,NULL,'[{"attempt":1,"at":"2027-01-02T16:58:51.207000Z","message":"worker 1 (crashing) crashed while it held this job: its process is gone","traceback":"worker 1 (crashing) crashed while it held this job: its process is gone","exception":null,"worker_id":1,"started_at":"2027-01-02T16:58:51.150000Z","dropped":0}]','{"label":"crashed"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,1798909131.15);
INSERT INTO "onward_jobs" VALUES(8,0,0,0,1798909131.237,1798909131.237,NULL,NULL,NULL,NULL,NULL,'ready','rated','default',0,0,0,NULL,'[["rate/3600s:mailer",1,3600.0]]',NULL,NULL,0,0,0,0,1,0,NULL,'rate/3600s:mailerdefaultrated1',NULL,'{"label":"rated, in line"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(10,0,0,1,1798909131.256,1798912731.366,1798909131.35,NULL,NULL,NULL,NULL,'scheduled','hopeless','default',0,0,0,NULL,NULL,NULL,NULL,1,0,0,0,1,0,NULL,NULL,'[{"attempt":1,"at":"2027-01-02T16:58:51.365000Z","message":"KeyError: ''then''","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 111, in hopeless\n    raise KeyError(era())\nKeyError: ''then''\n","exception":"builtins.KeyError","worker_id":4,"started_at":"2027-01-02T16:58:51.350000Z","dropped":0}]','{"label":"to be retried"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,1798909131.35);
INSERT INTO "onward_jobs" VALUES(15,0,0,0,1798909131.262,1798909131.262,NULL,NULL,NULL,NULL,NULL,'ready','skipping','default',0,0,0,NULL,'[["ordered:a",0,0.0]]',NULL,NULL,0,0,0,0,1,0,NULL,'ordered',NULL,'{"label":"behind a failure","key":"a","token":{"$secret":"6b5c88cd.gAAAAABrOSzL6gav9pjcXg18mZ6px1zMNBQOVI6jMlfObsQHFhZID82xLWqPRmjq78E4hUl7LJWQ869THvxbxidEEvbRGyTglFEvK2-GmuGDXK0-aqd2_-I="}}',0,NULL,'a',0.5,'ordered:a',1,0,NULL,'
6b5c88cd',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(16,0,0,0,1798909131.263,1798912731.366,1798909131.35,NULL,NULL,NULL,NULL,'scheduled','skipping','default',0,0,0,NULL,'[["ordered:b",0,0.0]]',NULL,NULL,0,0,0,0,1,0,NULL,'-',NULL,'{"label":"snoozes with its key","key":"b","snoozes":true}',0,NULL,'b',0.5,'ordered:b',1,1,0.0,'',NULL,NULL,NULL,1798909131.35);
INSERT INTO "onward_jobs" VALUES(17,0,0,0,1798909131.264,1798909131.41,1798909131.417,NULL,NULL,NULL,NULL,'blocked','workflow','default',0,1,1,'workflow{"label":"workflow"}',NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"workflow"}',0,'[{"name":"two","kind":"gather"}]','',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,1798909131.35);
INSERT INTO "onward_jobs" VALUES(27,0,0,0,1798909131.425,1798909131.425,NULL,NULL,NULL,2,NULL,'ready','callback','paused',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"bad on_failure"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(28,0,0,0,1798909131.425,1798909131.425,NULL,NULL,NULL,2,NULL,'ready','callback','paused',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"bad on_finish"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(29,0,0,0,1798909131.427,1798995531.427,NULL,NULL,NULL,NULL,NULL,'scheduled','plain','default',0,1,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"child 1"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(31,0,0,0,1798909131.501,1798909131.501,NULL,NULL,8,NULL,NULL,'ready','plain','default',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"open member"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(32,0,1,0,1798909131.515,1798909131.515,NULL,NULL,NULL,NULL,NULL,'ready','plain','default',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"hourly tick"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,1798909131.511,NULL);
INSERT INTO "onward_jobs" VALUES(33,2465842444498944443,0,1,1798909131.528,1798909131.528,1798909132.033,7,NULL,NULL,NULL,'running','limited','dying',0,1,0,NULL,'[["limit:user:1",1,0.0]]',NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"holds the limit","user":1}',0,NULL,'',NULL,NULL,0,0,0.0,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(34,263144541096006064,0,1,1798909131.529,1798909131.529,1798909132.045,7,NULL,NULL,NULL,'running','resumable','dying',0,0,1,NULL,NULL,'[2,5]',NULL,0,0,1,0,1,0,NULL,NULL,NULL,'{"label":"running halfway","aborts":false}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,1798909132.033);
INSERT INTO "onward_jobs" VALUES(35,2465842444498944443,0,1,1798909131.529,1798909131.529,1798909132.033,7,NULL,NULL,NULL,'running','hang','dying',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,1,NULL,NULL,NULL,'{"label":"cancelling"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(36,2465842444498944443,0,1,1798909131.53,1798909131.53,1798909132.033,7,NULL,NULL,NULL,'running','once','dying',1,0,0,NULL,NULL,NULL,NULL,0,0,0,0,0,0,NULL,NULL,NULL,'{"label":"once, running","hangs":true}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(37,2465842444498944443,0,1,1798909131.531,1798909131.541,1798909132.033,7,NULL,NULL,NULL,'running','debounced','dying',0,0,0,NULL,'[["debounce:doc:1\u001edebounced",1,0.0]]',NULL,NULL,0,0,0,0,1,0,'doc:1debounced37',NULL,NULL,'{"label":"debounced, running","doc":1}',0,NULL,'',NULL,NULL,0,0,0.0,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(38,354968418001147480,0,1,1798909131.531,1798909131.531,1798909131.999,6,NULL,NULL,NULL,'running','hang','stopping',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"being stopped"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(39,0,0,0,1798909132.579,1798909132.579,NULL,NULL,NULL,NULL,NULL,'ready','limited','dying',0,0,0,NULL,'[["limit:user:1",1,0.0]]',NULL,NULL,0,0,0,0,1,0,NULL,'limit:user:1dyinglimited1',NULL,'{"label":"limited, in line","user":1}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(40,0,0,0,1798909132.583,1798909132.583,NULL,NULL,NULL,NULL,NULL,'ready','twice_limited','dying',0,0,0,NULL,'[["limit:user:1",1,0.0],["limit:twice_limited()",1,0.0]]',NULL,NULL,0,0,0,0,1,0,NULL,'limit:user:1dyingtwice_limited1',NULL,'{"label":"kin 1","user":1}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(41,0,0,0,1798909132.583,1798909132.583,NULL,NULL,NULL,NULL,NULL,'ready','twice_limited','dying',0,0,0,NULL,'[["limit:user:1",1,0.0],["limit:twice_limited()",1,0.0]]',NULL,NULL,0,0,0,0,1,0,NULL,'kin:026dd7bf0878ee10173d278d01c10c0ddyingtwice_limited1',NULL,'{"label":"kin 2","user":1}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(42,0,0,0,1798909132.617,1798909132.617,NULL,NULL,NULL,NULL,NULL,'ready','typed','default',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"typed, ready","order":{"id":"00000000-0000-0000-0000-000000000007","placed":"2020-02-29T12:30:01.000005+05:30","due":["2020-03-01","09:15:00","P1DT0.000001S"],"prices":{"1152921504606846976":"1.10"},"sizes":["L"],"seal":"AP8=","note":"NUL \u0000, ''quotes\", \\, 100%s, a\nline, é and 🚀","weight":0.1,"address":{"town":"Århus"}},"where":{"$type":"Path","$value":"a/b"},"rest":[1,2],"extra":{"gift":true}}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(43,0,0,0,1798909132.618,1798909132.618,NULL,NULL,NULL,NULL,NULL,'ready','large','default',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(44,0,0,0,1798909132.619,1798909132.619,NULL,NULL,NULL,NULL,NULL,'ready','plain','paused',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"paused"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(45,0,0,0,1798909132.62,1798909132.62,NULL,NULL,NULL,NULL,NULL,'ready','particular','default',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,0,0,NULL,NULL,NULL,'{"label":"own options, ready"}',0,NULL,'',NULL,NULL,0,0,NULL,'','{"retry":[[2,5.0,60.0],["builtins.KeyError"]],"on_failure":{"task":"alert","payload":"{\"job_id\":9007199254740991}","delay":0.0},"retention":{"succeeded":25920000000.0}}',25920000000.0,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(46,0,0,0,1798909132.621,1798995532.621,NULL,NULL,NULL,NULL,NULL,'scheduled','plain','default',0,0,0,NULL,NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"delayed"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(47,0,0,0,1798909132.621,1798909132.621,NULL,NULL,NULL,NULL,NULL,'ready','keyed','default',0,1,0,'account:takenkeyed',NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"keyed, ready","account":"taken"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(48,0,0,0,1798909132.622,1798909132.622,NULL,NULL,NULL,NULL,NULL,'ready','keyed','default',0,0,0,'account:kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk#a04686fdd6a3e6a47b9a48dcb67be04209be7f0fef2578ed27ef2e23a3a17512keyed',NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"long key","account":"kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(49,0,0,0,1798909132.625,1798909132.625,NULL,NULL,NULL,NULL,NULL,'ready','singular','default',0,0,0,'singular{"label":"unique by arguments","order":{"Order":{"ad#f8c0f58b504ac60ba3dc032d7c91b4f50e25793996a734dda43d36ae1dee9102',NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"unique by arguments","order":{"id":"00000000-0000-0000-0000-000000000007","placed":"2020-02-29T12:30:01.000005+05:30","due":["2020-03-01","09:15:00","P1DT0.000001S"],"prices":{"1152921504606846976":"1.10"},"sizes":["L"],"seal":"AP8=","note":"NUL \u0000, ''quotes\", \\, 100%s, a\nline, é and 🚀","weight":0.1,"address":{"town":"Århus"}}}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(50,0,0,0,1798909132.625,1798909132.635,NULL,NULL,NULL,NULL,NULL,'scheduled','debounced','default',0,0,0,NULL,'[["debounce:doc:1\u001edebounced",1,0.0]]',NULL,NULL,0,0,0,0,1,0,'doc:1debounced',NULL,NULL,'{"label":"debounced, successor","doc":1}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(51,0,-3,0,1798909132.627,1798909132.627,NULL,NULL,NULL,NULL,3225792394825580398,'ready','plain','default',0,0,0,NULL,NULL,NULL,'{"request":"r-1","tags":[1,null]}',0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"ready"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(53,0,0,0,1798909132.63,1798909132.63,NULL,NULL,10,NULL,562402863547063292,'ready','plain','paused',0,0,0,'plain{"label":"inner member"}',NULL,NULL,NULL,0,0,0,0,1,0,NULL,NULL,NULL,'{"label":"inner member"}',1,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(55,0,0,0,1798909132.633,1798909132.633,NULL,NULL,NULL,NULL,NULL,'blocked','plain','default',0,0,0,NULL,NULL,NULL,NULL,0,0,0,1,1,0,NULL,NULL,NULL,'{"label":"after two jobs"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(56,0,0,0,1798909132.634,1798909132.634,NULL,NULL,NULL,NULL,NULL,'blocked','plain','default',0,0,0,NULL,NULL,NULL,NULL,0,0,0,1,1,0,NULL,NULL,NULL,'{"label":"after a failure"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
INSERT INTO "onward_jobs" VALUES(57,0,0,0,1798909132.635,1798909132.635,NULL,NULL,NULL,NULL,NULL,'blocked','plain','default',0,0,0,NULL,NULL,NULL,NULL,0,0,0,1,1,0,NULL,NULL,NULL,'{"label":"after a batch"}',0,NULL,'',NULL,NULL,0,0,NULL,'',NULL,NULL,NULL,NULL);
CREATE TABLE onward_leader (
    id integer PRIMARY KEY,
    term bigint NOT NULL,
    worker_id bigint,
    expires_at double precision NOT NULL
    );
INSERT INTO "onward_leader" VALUES(1,6,6,1798909141.995);
CREATE TABLE onward_limits (
    id integer PRIMARY KEY AUTOINCREMENT, used integer NOT NULL, name text  NOT NULL, waiting text
    );
INSERT INTO "onward_limits" VALUES(1,1,'rate/3600s:mailer','{"rate/3600s:mailer\u001fdefault\u001frated\u001f1\u001f":[1,[0,8],"",null]}');
INSERT INTO "onward_limits" VALUES(2,1,'debounce:doc:1debounced',NULL);
INSERT INTO "onward_limits" VALUES(5,1,'limit:user:1','{"limit:user:1\u001fdying\u001flimited\u001f1\u001f":[1,[0,39],"",null],"limit:user:1\u001fdying\u001ftwice_limited\u001f1\u001f":[1,[0,40],"",null]}');
INSERT INTO "onward_limits" VALUES(6,0,'kin:026dd7bf0878ee10173d278d01c10c0d','{"kin:026dd7bf0878ee10173d278d01c10c0d\u001fdying\u001ftwice_limited\u001f1\u001f":[1,[0,41],"",null]}');
CREATE TABLE onward_links (
    kind text NOT NULL,
    parent_id bigint NOT NULL,
    waiter_id bigint NOT NULL,
    met boolean NOT NULL DEFAULT false,
    PRIMARY KEY (parent_id, kind, waiter_id)
    );
INSERT INTO "onward_links" VALUES('job',20,21,0);
INSERT INTO "onward_links" VALUES('guest',47,9,0);
INSERT INTO "onward_links" VALUES('job',2,55,1);
INSERT INTO "onward_links" VALUES('job',33,55,0);
INSERT INTO "onward_links" VALUES('job',12,56,0);
INSERT INTO "onward_links" VALUES('batch',9,57,0);
CREATE TABLE onward_message_keys (
    job_id bigint NOT NULL,
    message_key text  NOT NULL,
    PRIMARY KEY (job_id, message_key)
    );
INSERT INTO "onward_message_keys" VALUES(17,'read');
INSERT INTO "onward_message_keys" VALUES(17,'unread');
CREATE TABLE onward_messages (
    job_id bigint NOT NULL,
    position bigint NOT NULL,
    sent_at double precision NOT NULL,
    topic text  NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (job_id, topic, position)
    );
INSERT INTO "onward_messages" VALUES(17,2,1798909131.275,'note','"then"');
CREATE TABLE onward_openings (
    id integer PRIMARY KEY AUTOINCREMENT,
    opens_at double precision NOT NULL,
    places integer NOT NULL,
    gate text  NOT NULL,
    bundle text
    , copied boolean NOT NULL DEFAULT false);
CREATE TABLE onward_pauses (
    queue text  PRIMARY KEY,
    paused_at double precision NOT NULL
    );
INSERT INTO "onward_pauses" VALUES('paused',1798909131.224);
CREATE TABLE onward_payloads (job_id integer PRIMARY KEY, payload text NOT NULL);
INSERT INTO "onward_payloads" VALUES(4,'{"label":"large, done","text":"0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789"}');
INSERT INTO "onward_payloads" VALUES(43,'{"label":"large, ready","text":"0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789"}');
CREATE TABLE onward_releases (
    id integer PRIMARY KEY AUTOINCREMENT, due_at double precision NOT NULL, permits text NOT NULL
    );
INSERT INTO "onward_releases" VALUES(1,1.79891273135751652723e+09,'{"rate/3600s:mailer":1}');
INSERT INTO "onward_releases" VALUES(5,1798909132.649,'{"limit:user:2":0}');
CREATE TABLE onward_schedules (
    name text  PRIMARY KEY,
    next_at double precision NOT NULL,
    last_at double precision,
    last_job_id bigint,
    declared_at double precision,
    paused boolean NOT NULL DEFAULT false,
    definition text NOT NULL
    , skipped bigint NOT NULL DEFAULT 0, skipped_at double precision);
INSERT INTO "onward_schedules" VALUES('declared, paused',1798912730.649,NULL,NULL,1798909132.02,1,'{"call":{"task":"plain","payload":"{\"label\":\"unwanted tick\"}","delay":0.0},"timetable":{"cron":null,"every":3600.0,"tz":"UTC"},"skip_if_running":false}',0,NULL);
INSERT INTO "onward_schedules" VALUES('nightly',1798947000.0,NULL,NULL,1798909132.02,0,'{"call":{"task":"plain","payload":"{\"label\":\"nightly tick\"}","delay":0.0},"timetable":{"cron":"30 4 * * *","every":null,"tz":"Europe/Berlin"},"skip_if_running":false}',0,NULL);
INSERT INTO "onward_schedules" VALUES('hourly',1798912731.525,1798909131.511,32,NULL,0,'{"call":{"task":"plain","payload":"{\"label\":\"hourly tick\"}","priority":1,"delay":0.0},"timetable":{"cron":null,"every":3600.0,"tz":"UTC"},"skip_if_running":true}',1,1798909131.521);
INSERT INTO "onward_schedules" VALUES('added, paused',1798934400.0,NULL,NULL,NULL,1,'{"call":{"task":"plain","payload":"{\"label\":\"unwanted tick\"}","delay":0.0},"timetable":{"cron":"0 0 * * *","every":null,"tz":"UTC"},"skip_if_running":false}',0,NULL);
CREATE TABLE onward_secret_keys (key_id text PRIMARY KEY, digest_key text NOT NULL);
INSERT INTO "onward_secret_keys" VALUES('6b5c88cd','gAAAAABrOSzLlg6S9yOKowzImJJajKGw5NxWWSVThBKeDaV7_QtN9BXqq_71XqxNpk-Pr2-LWO-AFsj3LArGCvIQ4Tk3EByiQws0Ie7dArzsiO7oF4NxXTdaE0kl6Bw41iprNeYpCImt');
INSERT INTO "onward_secret_keys" VALUES('d73e2dac','gAAAAABrOSzLrr36lUcZjuLBpNFSt_VnLC1rGyIdlln0Y720RBjcU2LKE2bk4SeqTv1sKsEgJ1tw9syNpvh1Mll7rZxA9sz5E_-pAulUhY0cOXvEYbMxUycRk8Gjd4PqBrpcqsJkBGMv');
CREATE TABLE onward_shards (
    position integer PRIMARY KEY, name text NOT NULL, is_own boolean NOT NULL
    );
INSERT INTO "onward_shards" VALUES(0,'first',1);
INSERT INTO "onward_shards" VALUES(1,'second',0);
CREATE TABLE onward_streams (
    job_id bigint NOT NULL,
    position bigint NOT NULL,
    published_at double precision NOT NULL,
    place bigint,
    digest bigint NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (job_id, position)
    );
INSERT INTO "onward_streams" VALUES(17,1,1798909131.362,5699395999558421564,-4518743690635090726,'"then"');
CREATE TABLE onward_wakeups (job_id bigint NOT NULL, due_at double precision NOT NULL);
INSERT INTO "onward_wakeups" VALUES(17,1798909132.641);
CREATE TABLE onward_worker_deaths (
    worker_id integer PRIMARY KEY,
    heartbeat_at double precision NOT NULL,
    found_at double precision NOT NULL,
    jobs integer NOT NULL,
    instance_id text NOT NULL,
    reason text NOT NULL
    );
INSERT INTO "onward_worker_deaths" VALUES(1,1798909131.137,1798909131.206,1,'crashing','its process is gone');
CREATE TABLE onward_workers (
    id integer PRIMARY KEY AUTOINCREMENT,
    started_at double precision NOT NULL,
    heartbeat_at double precision NOT NULL,
    lease double precision NOT NULL,
    pid integer NOT NULL,
    concurrency integer NOT NULL,
    has_lock boolean NOT NULL DEFAULT false,
    stopping boolean NOT NULL DEFAULT false,
    instance_id text NOT NULL,
    host text NOT NULL,
    ticket text,
    queues text,
    tasks text NOT NULL
    , format integer NOT NULL DEFAULT 1, secret_keys text  NOT NULL DEFAULT '');
INSERT INTO "onward_workers" VALUES(6,1798909131.986,1798909132.592,6.0,106,16,1,1,'stopping','host','2141eac28027b8658ee80d7e84c19240','["stopping"]','["alert","broken","callback","debounced","hang","holding","hopeless","keyed","large","limited","once","particular","plain","rated","resumable","singular","skipping","twice_limited","typed","workflow"]',2,'6b5c88cd d73e2dac');
INSERT INTO "onward_workers" VALUES(7,1798909132.017,1798909132.519,6.0,107,16,1,0,'dying','host','9f7990d52235f22473ef64e90768d519','["dying"]','["alert","broken","callback","debounced","hang","holding","hopeless","keyed","large","limited","once","particular","plain","rated","resumable","singular","skipping","twice_limited","typed","workflow"]',2,'6b5c88cd d73e2dac');
CREATE INDEX onward_jobs_ready ON onward_jobs (queue, (-priority), id)
    WHERE state = 'ready' AND line IS NULL
    ;
CREATE INDEX onward_jobs_scheduled ON onward_jobs (run_at) WHERE state = 'scheduled';
CREATE INDEX onward_jobs_running ON onward_jobs (worker_id) WHERE state = 'running';
CREATE INDEX onward_jobs_blocked ON onward_jobs (id) WHERE state = 'blocked';
CREATE INDEX onward_jobs_cancelling ON onward_jobs (id) WHERE cancelling;
CREATE INDEX onward_jobs_line ON onward_jobs (line, (-priority), id) WHERE line IS NOT NULL
    ;
CREATE INDEX onward_jobs_holding ON onward_jobs (claim)
    WHERE claim <> 0 AND gates IS NOT NULL
    ;
CREATE UNIQUE INDEX onward_jobs_unique ON onward_jobs (unique_key)
    WHERE unique_key IS NOT NULL
    ;
CREATE UNIQUE INDEX onward_jobs_debounce ON onward_jobs (debounce_key)
    WHERE debounce_key IS NOT NULL
    ;
CREATE INDEX onward_jobs_batch ON onward_jobs (batch_id, id) WHERE batch_id IS NOT NULL;
CREATE INDEX onward_jobs_report ON onward_jobs (reports_on) WHERE reports_on IS NOT NULL;
CREATE INDEX onward_history_succeeded ON onward_history (finished_at)
    WHERE state = 'succeeded'
    ;
CREATE INDEX onward_history_unsuccessful ON onward_history (state, finished_at)
    WHERE state <> 'succeeded'
    ;
CREATE INDEX onward_history_state ON onward_history (state, id) WHERE state <> 'succeeded';
CREATE INDEX onward_history_batch ON onward_history (batch_id, id)
    WHERE batch_id IS NOT NULL
    ;
CREATE INDEX onward_history_report ON onward_history (reports_on)
    WHERE reports_on IS NOT NULL
    ;
CREATE INDEX onward_batches_state ON onward_batches (state, id);
CREATE INDEX onward_batches_parent ON onward_batches (parent_id)
    WHERE parent_id IS NOT NULL
    ;
CREATE INDEX onward_links_waiter ON onward_links (waiter_id);
CREATE INDEX onward_openings_time ON onward_openings (opens_at);
CREATE INDEX onward_openings_gate ON onward_openings (gate);
CREATE VIEW onward_installed AS SELECT 1 AS installed;
CREATE INDEX onward_batches_children ON onward_batches (parent_id, id)
    WHERE parent_id IS NOT NULL
    ;
CREATE INDEX onward_schedules_next ON onward_schedules (next_at) WHERE NOT paused;
CREATE INDEX onward_wakeups_time ON onward_wakeups (due_at);
CREATE INDEX onward_children_child ON onward_children (child_id);
CREATE INDEX onward_children_pending ON onward_children (parent_id, name, position)
    WHERE state IS NULL
    ;
CREATE INDEX onward_limits_name ON onward_limits (name, id);
CREATE INDEX onward_releases_time ON onward_releases (due_at);
CREATE INDEX onward_jobs_by_task ON onward_jobs (queue, task, (0 - priority), id)
    WHERE state = 'ready' AND line IS NULL
    ;
CREATE INDEX onward_jobs_woken
    ON onward_jobs (queue, (task || secret_keys), (0 - priority), fair_key, id)
    WHERE state = 'ready' AND woken_at IS NOT NULL
    ;
CREATE INDEX onward_jobs_fair_line ON onward_jobs (line, (0 - priority), fair_key, id)
    WHERE line > '-' AND fair_key <> ''
    ;
CREATE INDEX onward_jobs_ordered ON onward_jobs (ordered_key, holds_key DESC, id)
    WHERE ordered_key IS NOT NULL
    ;
CREATE INDEX onward_history_holding ON onward_history (ordered_key) WHERE holds_key;
CREATE INDEX onward_jobs_expiring ON onward_jobs ((run_at + expires))
    WHERE expires IS NOT NULL AND state <> 'blocked' AND state <> 'running'
    ;
CREATE INDEX onward_history_kept ON onward_history (keep_until) WHERE keep_until IS NOT NULL
    ;
CREATE INDEX onward_history_errors ON onward_history (error_group, id, finished_at)
    WHERE state = 'failed'
    ;
CREATE INDEX onward_history_batch_state ON onward_history (batch_id, state, id)
    WHERE state <> 'succeeded' AND batch_id IS NOT NULL
    ;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('onward_openings',0);
INSERT INTO "sqlite_sequence" VALUES('onward_jobs',58);
INSERT INTO "sqlite_sequence" VALUES('onward_workers',7);
INSERT INTO "sqlite_sequence" VALUES('onward_batches',10);
INSERT INTO "sqlite_sequence" VALUES('onward_releases',5);
INSERT INTO "sqlite_sequence" VALUES('onward_limits',6);
INSERT INTO "sqlite_sequence" VALUES('onward_hooks',1);
COMMIT;
