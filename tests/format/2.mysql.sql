SET sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES';
CREATE SQL SECURITY INVOKER VIEW onward_installed AS SELECT 1 AS yes;
CREATE TABLE `onward_batches` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `parent_id` bigint(20) DEFAULT NULL,
  `token` bigint(20) DEFAULT NULL,
  `total` bigint(20) NOT NULL DEFAULT 0,
  `succeeded` bigint(20) NOT NULL DEFAULT 0,
  `failed` bigint(20) NOT NULL DEFAULT 0,
  `cancelled` bigint(20) NOT NULL DEFAULT 0,
  `created_at` double NOT NULL,
  `touched_at` double NOT NULL,
  `finished_at` double DEFAULT NULL,
  `state` varchar(20) NOT NULL,
  `called_off` tinyint(1) NOT NULL DEFAULT 0,
  `stall_reported` tinyint(1) NOT NULL DEFAULT 0,
  `name` longtext DEFAULT NULL,
  `on_success` longtext DEFAULT NULL,
  `on_failure` longtext DEFAULT NULL,
  `on_finish` longtext DEFAULT NULL,
  `behind_failure` bigint(20) NOT NULL DEFAULT 0,
  `removed_succeeded` bigint(20) NOT NULL DEFAULT 0,
  `removed_failed` bigint(20) NOT NULL DEFAULT 0,
  `removed_cancelled` bigint(20) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`),
  KEY `onward_batches_state` (`state`,`id`),
  KEY `onward_batches_children` (`parent_id`,`id`)
) ENGINE=InnoDB AUTO_INCREMENT=11 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_batches VALUES
(1, NULL, NULL, 1, 1, 0, 0, 1798909138.449603, 1798909138.453013, 1798909138.643919, 'finished', 0, 0, 'good', '{"task":"callback","payload":"{\"label\":\"good on_success\"}","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"good on_failure\"}","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"good on_finish\"}","delay":0.0}', 0, 0, 0, 0),
(2, NULL, NULL, 3, 1, 1, 1, 1798909138.454484, 1798909138.465053, 1798909138.699716, 'finished', 0, 0, 'bad', '{"task":"callback","payload":"{\"label\":\"bad on_success\"}","queue":"paused","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"bad on_failure\"}","queue":"paused","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"bad on_finish\"}","queue":"paused","delay":0.0}', 1, 0, 0, 0),
(3, NULL, NULL, 1, 0, 0, 1, 1798909138.465857, 1798909138.477035, 1798909138.477967, 'finished', 1, 0, 'called off', NULL, NULL, NULL, 0, 0, 0, 0),
(4, NULL, NULL, 3, 1, 1, 1, 1798909138.480327, 1798909138.556837, 1798909138.557013, 'finished', 0, 0, 'emptied', NULL, NULL, NULL, 0, 1, 1, 1),
(8, NULL, NULL, 1, 0, 0, 0, 1798909138.764793, 1798909138.765982, NULL, 'open', 0, 1, 'open', '{"task":"callback","payload":"{\"label\":\"open on_success\"}","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"open on_failure\"}","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"open on_finish\"}","delay":0.0}', 0, 0, 0, 0),
(9, NULL, 4003377346230353859, 2, 0, 0, 0, 1798909140.028035, 1798909140.05079, NULL, 'sealed', 0, 0, 'outer', '{"task":"callback","payload":"{\"label\":\"outer on_success\"}","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"outer on_failure\"}","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"outer on_finish\"}","delay":0.0}', 0, 0, 0, 0),
(10, 9, 4003377346230353859, 1, 0, 0, 0, 1798909140.045042, 1798909140.04882, NULL, 'sealed', 0, 0, 'inner', '{"task":"callback","payload":"{\"label\":\"inner on_success\"}","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"inner on_failure\"}","delay":0.0}', '{"task":"callback","payload":"{\"label\":\"inner on_finish\"}","delay":0.0}', 0, 0, 0, 0);
CREATE TABLE `onward_change_targets` (
  `list_id` bigint(20) NOT NULL,
  `position` bigint(20) NOT NULL,
  `created_at` double NOT NULL,
  `jobs` longtext NOT NULL,
  PRIMARY KEY (`list_id`,`position`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_change_targets VALUES
(1597067065363393, 0, 1798909140.079836, '{"ids":[20,12,11],"unfinished":[],"latest":1798909138.683241}'),
(1597067065363393, 1, 1798909140.079996, '{"ids":[14],"unfinished":[],"latest":1798909138.67504}');
CREATE TABLE `onward_changes` (
  `id` varchar(500) NOT NULL,
  `created_at` double NOT NULL,
  `definition` longtext NOT NULL,
  `result` longtext DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_changes VALUES
('a1505f95c8e05679ec9f2564', 1798909140.084912, '{"rule":{"action":"retry","states":["failed","cancelled","scheduled"],"by_id":false},"list_id":60866181330452391,"filters":{"task":"none"},"states":{},"sample":[],"left_out":{},"effects":{"dependants":0,"children":0,"parents":0,"job_ids":[],"batch_count":0,"batches":[]}}', '{"changed":0,"asked_to_stop":0,"passed_over":{},"also_cancelled":0,"finished_batches":0,"batch_outcome":null}'),
('c7d6fb1384bc05df9cf2ac0a', 1798909140.08237, '{"rule":{"action":"retry","states":["failed"],"by_id":false},"list_id":1597067065363393,"filters":{"state":"failed"},"states":{"failed":4},"sample":[20,14,12,11],"left_out":{},"effects":{"dependants":2,"children":0,"parents":0,"job_ids":[21,54],"batch_count":1,"batches":[{"id":2,"name":"bad","callbacks":{}}]}}', NULL);
CREATE TABLE `onward_checkpoints` (
  `job_id` bigint(20) NOT NULL,
  `kind` varchar(20) NOT NULL,
  `name` varbinary(2600) NOT NULL,
  `saved_at` double NOT NULL,
  `fingerprint` longtext DEFAULT NULL,
  `value` longtext DEFAULT NULL,
  `path` longtext DEFAULT NULL,
  `started_at` double DEFAULT NULL,
  `turn` int(11) NOT NULL DEFAULT 0,
  `wait` longtext DEFAULT NULL,
  `topic` longtext DEFAULT NULL,
  `deadline` double DEFAULT NULL,
  `error` longtext DEFAULT NULL,
  `failures` int(11) NOT NULL DEFAULT 0,
  `passed` tinyint(1) NOT NULL DEFAULT 0,
  PRIMARY KEY (`job_id`,`kind`,`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_checkpoints VALUES
(11, 'cursor', 'walk > rows', 1798909138.666203, NULL, '[2,"2020-01-02"]', '["walk","rows"]', 1798909138.666203, 6, NULL, NULL, NULL, NULL, 0, 0),
(11, 'step', 'plan', 1798909138.626356, NULL, '"then"', '["plan"]', 1798909138.618663, 3, NULL, NULL, NULL, NULL, 0, 0),
(11, 'step', 'walk', 1798909138.670416, NULL, NULL, '["walk"]', 1798909138.6641252, 7, NULL, NULL, NULL, '{"message": "Abort: called off", "classes": ["onward.errors:Abort", "onward.errors:OnwardError", "builtins:Exception", "builtins:BaseException"], "args": ["called off"], "fields": {}}', 0, 0),
(17, 'step', 'charge', 1798909138.626944, NULL, NULL, '["charge"]', 1798909138.626944, 2, NULL, NULL, NULL, '{"message": "Declined: (UUID(''00000000-0000-0000-0000-000000000007''), ''then'')", "classes": ["tests.format.shop:Declined", "builtins:Exception", "builtins:BaseException"], "args": [{"class": "uuid:UUID", "json": "\"00000000-0000-0000-0000-000000000007\""}, "then"], "fields": {}}', 0, 1),
(17, 'step', 'first', 1798909138.639025, NULL, '"then"', '["first"]', 1798909138.634624, 6, 'receive', 'note', 1798909198.634854, NULL, 0, 0),
(17, 'step', 'flaky', 1798909138.631906, NULL, '"then"', '["flaky"]', 1798909138.6286721, 5, NULL, NULL, NULL, '{"message": "IndexError: list index out of range", "classes": ["builtins:IndexError", "builtins:LookupError", "builtins:Exception", "builtins:BaseException"], "args": ["list index out of range"], "fields": {}}', 1, 0),
(17, 'step', 'one', 1798909138.685719, NULL, 'null', '["one"]', 1798909138.6411757, 8, 'call', NULL, NULL, NULL, 0, 0),
(17, 'step', 'two', 1798909138.692721, NULL, NULL, '["two"]', 1798909138.687319, 9, 'gather', NULL, NULL, NULL, 0, 0),
(34, 'cursor', 'walk > rows', 1798909139.455061, NULL, '[2,"2020-01-02"]', '["walk","rows"]', 1798909139.455061, 6, NULL, NULL, NULL, NULL, 0, 0),
(34, 'step', 'plan', 1798909139.43099, NULL, '"then"', '["plan"]', 1798909139.4261987, 3, NULL, NULL, NULL, NULL, 0, 0),
(34, 'step', 'walk', 1798909139.453704, NULL, NULL, '["walk"]', 1798909139.4534044, 5, NULL, NULL, NULL, NULL, 0, 0);
CREATE TABLE `onward_children` (
  `parent_id` bigint(20) NOT NULL,
  `child_id` bigint(20) NOT NULL,
  `position` int(11) NOT NULL,
  `depth` int(11) NOT NULL,
  `owned` tinyint(1) NOT NULL,
  `name` varbinary(2600) NOT NULL,
  `task` longtext NOT NULL,
  `state` varchar(20) DEFAULT NULL,
  `result` longtext DEFAULT NULL,
  `pending` tinyint(1) GENERATED ALWAYS AS (`state` is null) STORED INVISIBLE,
  PRIMARY KEY (`parent_id`,`name`,`position`),
  KEY `onward_children_child` (`child_id`),
  KEY `onward_children_pending` (`parent_id`,`pending`,`name`,`position`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_children VALUES
(17, 24, 0, 1, 1, 'one', 'plain', 'succeeded', '"then"'),
(17, 27, 0, 1, 1, 'two', 'plain', NULL, NULL),
(17, 28, 1, 1, 1, 'two', 'plain', 'cancelled', NULL);
CREATE TABLE `onward_format` (
  `version` int(11) NOT NULL,
  `oldest_jobs` int(11) NOT NULL DEFAULT 2,
  PRIMARY KEY (`version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_format VALUES
(1, 2),
(2, 2);
CREATE TABLE `onward_history` (
  `id` bigint(20) NOT NULL,
  `finished_at` double NOT NULL,
  `priority` int(11) NOT NULL DEFAULT 0,
  `attempt` int(11) NOT NULL DEFAULT 0,
  `created_at` double NOT NULL,
  `run_at` double NOT NULL,
  `started_at` double DEFAULT NULL,
  `worker_id` bigint(20) DEFAULT NULL,
  `batch_id` bigint(20) DEFAULT NULL,
  `reports_on` bigint(20) DEFAULT NULL,
  `token` bigint(20) DEFAULT NULL,
  `state` enum('scheduled','blocked','ready','running','succeeded','failed','cancelled') NOT NULL,
  `task` varchar(200) NOT NULL,
  `queue` varchar(200) NOT NULL,
  `once` tinyint(1) NOT NULL DEFAULT 0,
  `watched` tinyint(1) NOT NULL DEFAULT 0,
  `checkpointed` tinyint(1) NOT NULL DEFAULT 0,
  `unique_key` varchar(500) DEFAULT NULL,
  `gates` longtext DEFAULT NULL,
  `progress` longtext DEFAULT NULL,
  `meta` longtext DEFAULT NULL,
  `errors` longtext DEFAULT NULL,
  `result` longtext DEFAULT NULL,
  `args` longtext NOT NULL,
  `behind_failure` tinyint(1) NOT NULL DEFAULT 0,
  `fair_key` varchar(200) NOT NULL DEFAULT '',
  `weight` double DEFAULT NULL,
  `ordered_key` varchar(500) DEFAULT NULL,
  `skips` tinyint(1) NOT NULL DEFAULT 0,
  `holds_key` tinyint(1) NOT NULL DEFAULT 0,
  `secret_keys` varchar(1000) NOT NULL DEFAULT '',
  `options` longtext DEFAULT NULL,
  `expires` double DEFAULT NULL,
  `tick` double DEFAULT NULL,
  `keep_until` double DEFAULT NULL,
  `error_group` bigint(20) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `onward_history_unsuccessful` (`state`,`finished_at`),
  KEY `onward_history_state` (`state`,`id`),
  KEY `onward_history_batch` (`batch_id`,`id`),
  KEY `onward_history_report` (`reports_on`),
  KEY `onward_history_holding` (`holds_key`,`ordered_key`),
  KEY `onward_history_kept` (`keep_until`),
  KEY `onward_history_errors` (`error_group`,`id`,`finished_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_history VALUES
(2, 1798909138.611603, 3, 1, 1798909138.391758, 1798909138.391758, 1798909138.605024, 4, NULL, NULL, 4221026841671215053, 'succeeded', 'plain', 'default', 0, 1, 0, NULL, NULL, NULL, '{"request":"r-1","tags":[1,null]}', NULL, '"then"', '{"label":"done"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(3, 1798909138.632124, 0, 1, 1798909138.393268, 1798909138.393268, 1798909138.605024, 4, NULL, NULL, NULL, 'succeeded', 'typed', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{"id":"00000000-0000-0000-0000-000000000007","placed":"2020-02-29T12:30:01.000005+05:30","due":["2020-03-01","09:15:00","P1DT0.000001S"],"prices":{"1152921504606846976":"1.10"},"sizes":["L"],"seal":"AP8=","note":"NUL \u0000, ''quotes\", \\, 100%s, a\nline, é and 🚀","weight":0.1,"address":{"town":"Århus"}}', '{"label":"typed, done","order":{"id":"00000000-0000-0000-0000-000000000007","placed":"2020-02-29T12:30:01.000005+05:30","due":["2020-03-01","09:15:00","P1DT0.000001S"],"prices":{"1152921504606846976":"1.10"},"sizes":["L"],"seal":"AP8=","note":"NUL \u0000, ''quotes\", \\, 100%s, a\nline, é and 🚀","weight":0.1,"address":{"town":"Århus"}},"where":{"$type":"Path","$value":"a/b"},"rest":[1,2],"extra":{"gift":true}}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(4, 1798909138.632124, 0, 1, 1798909138.39369, 1798909138.39369, 1798909138.605024, 4, NULL, NULL, NULL, 'succeeded', 'large', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'true', '', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(5, 1798909138.632124, 0, 1, 1798909138.395758, 1798909138.395758, 1798909138.605024, 4, NULL, NULL, NULL, 'succeeded', 'once', 'default', 1, 0, 0, NULL, NULL, NULL, NULL, NULL, '"then"', '{"label":"once, done","hangs":false}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(6, 1798909138.632124, 0, 1, 1798909138.39865, 1798909138.39865, 1798909138.605024, 4, NULL, NULL, NULL, 'succeeded', 'keyed', 'default', 0, 0, 0, 'account:free againkeyed', NULL, NULL, NULL, NULL, '"then"', '{"label":"keyed, done","account":"free again"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(7, 1798909138.632124, 0, 1, 1798909138.400105, 1798909138.400105, 1798909138.605024, 4, NULL, NULL, NULL, 'succeeded', 'rated', 'default', 0, 0, 0, NULL, '[["rate/3600s:mailer",1,3600.0]]', NULL, NULL, NULL, '"then"', '{"label":"rated, done"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(9, 1798909138.632124, 0, 1, 1798909138.423252, 1798909138.423252, 1798909138.605024, 4, NULL, NULL, NULL, 'succeeded', 'particular', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '"then"', '{"label":"own options, done"}', 0, '', NULL, NULL, 0, 0, '', '{"on_failure":{"task":"alert","payload":"{\"job_id\":9007199254740991}","delay":0.0},"retention":{"succeeded":25920000000.0}}', 25920000000.0, 1798909138.411364, 27718909138.632126, NULL),
(11, 1798909138.683241, 0, 1, 1798909138.43437, 1798909138.43437, 1798909138.659942, 4, NULL, NULL, NULL, 'failed', 'resumable', 'default', 0, 0, 1, NULL, NULL, '[2,5]', NULL, '[{"attempt":1,"at":"2027-01-02T16:58:58.679421Z","message":"Abort: called off","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 142, in resumable\n    return job.step(Step(\"plan\", alone=True), era), job.step(\"walk\", walk, aborts)\n                                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"running_job.py\", line 138, in step\n    result: T = call_step(self._calls, name, function, args, kwargs)\n                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"steps.py\", line 63, in call_step\n    return calls.call(options.name, None, execution.perform, partial(stored_value, results))\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"named_calls.py\", line 105, in call\n    value = self._perform(step, lineage, perform)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"named_calls.py\", line 161, in _perform\n    return perform(step)\n           ^^^^^^^^^^^^^\n  File \"steps.py\", line 91, in perform\n    value = self._attempt_until_done(step)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"steps.py\", line 108, in _attempt_until_done\n    return self._attempt(step)\n           ^^^^^^^^^^^^^^^^^^^\n  File \"steps.py\", line 118, in _attempt\n    value = self.function()\n            ^^^^^^^^^^^^^^^\n  File \"shop.py\", line 134, in walk\n    raise Abort(\"called off\")\nonward.errors.Abort: called off\n","exception":"onward.errors.Abort","worker_id":4,"started_at":"2027-01-02T16:58:58.659942Z","dropped":0}]', NULL, '{"label":"failed halfway","aborts":true}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, 7375706639234209328),
(12, 1798909138.653785, 0, 2, 1798909138.43474, 1798909138.43474, 1798909138.637817, 4, NULL, NULL, NULL, 'failed', 'broken', 'default', 0, 1, 0, NULL, NULL, NULL, NULL, '[{"attempt":1,"at":"2027-01-02T16:58:58.624582Z","message":"ValueError: broken in attempt 1","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 105, in broken\n    raise ValueError(f\"broken in attempt {current_job().attempt}\")\nValueError: broken in attempt 1\n","exception":"builtins.ValueError","worker_id":4,"started_at":"2027-01-02T16:58:58.605024Z","dropped":0},{"attempt":2,"at":"2027-01-02T16:58:58.651393Z","message":"ValueError: broken in attempt 2","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 105, in broken\n    raise ValueError(f\"broken in attempt {current_job().attempt}\")\nValueError: broken in attempt 2\n","exception":"builtins.ValueError","worker_id":4,"started_at":"2027-01-02T16:58:58.637817Z","dropped":0}]', NULL, '{"label":"failed"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, 1340775283660744536),
(13, 1798909138.632124, 0, 1, 1798909138.436425, 1798909138.436425, 1798909138.605024, 4, NULL, NULL, NULL, 'succeeded', 'skipping', 'default', 0, 0, 0, NULL, '[["ordered:a",0,0.0]]', NULL, NULL, NULL, '"then"', '{"label":"ordered, done","key":"a","token":{"$secret":"6b5c88cd.gAAAAABrOSzSUoMQhn5ZFsVn_fE9706eozjzJSSaG1-ap_wljUzi7r3XEa9YGQjot7x7xAF0zc0s0FQ3NxVpZBVDIamecPJAEe5Q-NSOn5ovrJwXcBNRRhI="}}', 0, 'a', 0.5, 'ordered:a', 1, 0, '
6b5c88cd', NULL, NULL, NULL, NULL, NULL),
(14, 1798909138.67504, 0, 1, 1798909138.437899, 1798909138.437899, 1798909138.659942, 4, NULL, NULL, NULL, 'failed', 'holding', 'default', 0, 0, 0, NULL, '[["ordered:a",0,0.0]]', NULL, NULL, '[{"attempt":1,"at":"2027-01-02T16:58:58.663782Z","message":"Abort: called off","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 180, in holding\n    raise Abort(\"called off\")\nonward.errors.Abort: called off\n","exception":"onward.errors.Abort","worker_id":4,"started_at":"2027-01-02T16:58:58.659942Z","dropped":0}]', NULL, '{"label":"holds its key","key":"a"}', 0, 'a', 2.0, 'ordered:a', 0, 1, '', NULL, NULL, NULL, NULL, 4950957586775680939),
(18, 1798909138.641642, 0, 1, 1798909138.450595, 1798909138.450595, 1798909138.632645, 4, 1, NULL, NULL, 'succeeded', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '"then"', '{"label":"good member"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(19, 1798909138.641642, 0, 1, 1798909138.455707, 1798909138.455707, 1798909138.632645, 4, 2, NULL, NULL, 'succeeded', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '"then"', '{"label":"bad, done"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(20, 1798909138.683241, 0, 2, 1798909138.455707, 1798909138.455707, 1798909138.659942, 4, 2, NULL, NULL, 'failed', 'broken', 'default', 0, 1, 0, NULL, NULL, NULL, NULL, '[{"attempt":1,"at":"2027-01-02T16:58:58.640068Z","message":"ValueError: broken in attempt 1","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 105, in broken\n    raise ValueError(f\"broken in attempt {current_job().attempt}\")\nValueError: broken in attempt 1\n","exception":"builtins.ValueError","worker_id":4,"started_at":"2027-01-02T16:58:58.632645Z","dropped":0},{"attempt":2,"at":"2027-01-02T16:58:58.679421Z","message":"ValueError: broken in attempt 2","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 105, in broken\n    raise ValueError(f\"broken in attempt {current_job().attempt}\")\nValueError: broken in attempt 2\n","exception":"builtins.ValueError","worker_id":4,"started_at":"2027-01-02T16:58:58.659942Z","dropped":0}]', NULL, '{"label":"bad, failed"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, 1340775283660744536),
(21, 1798909138.696757, 0, 0, 1798909138.462035, 1798909138.462035, NULL, NULL, 2, NULL, NULL, 'cancelled', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"label":"bad, cancelled"}', 1, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(22, 1798909138.474855, 0, 0, 1798909138.466758, 1798909138.466758, NULL, NULL, 3, NULL, NULL, 'cancelled', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"label":"called off member"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(24, 1798909138.666094, 0, 1, 1798909138.644731, 1798909138.644731, 1798909138.659942, 4, NULL, NULL, NULL, 'succeeded', 'plain', 'default', 0, 1, 0, NULL, NULL, NULL, NULL, NULL, '"then"', '{"label":"child, done"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(25, 1798909138.681311, 0, 1, 1798909138.646054, 1798909138.646054, 1798909138.659942, 4, NULL, 1, NULL, 'succeeded', 'callback', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '"good: 1 of 1"', '{"label":"good on_success"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(26, 1798909138.681311, 0, 1, 1798909138.646054, 1798909138.646054, 1798909138.659942, 4, NULL, 1, NULL, 'succeeded', 'callback', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '"good: 1 of 1"', '{"label":"good on_finish"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(28, 1798909140.070792, 0, 0, 1798909138.691063, 1798995538.691063, NULL, NULL, NULL, NULL, NULL, 'cancelled', 'plain', 'default', 0, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"label":"child 2"}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL),
(56, 1798909140.089642, 0, 0, 1798909140.088184, 1798909140.088184, NULL, NULL, NULL, NULL, NULL, 'cancelled', 'limited', 'default', 0, 0, 0, NULL, '[["limit:user:2",1,0.0]]', NULL, NULL, NULL, NULL, '{"label":"cancelled","user":2}', 0, '', NULL, NULL, 0, 0, '', NULL, NULL, NULL, NULL, NULL);
CREATE TABLE `onward_hooks` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `hooks` longtext NOT NULL,
  `tasks` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_hooks VALUES
(1, 'on_deleted', '[]');
CREATE TABLE `onward_jobs` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `claim` bigint(20) NOT NULL DEFAULT 0,
  `priority` int(11) NOT NULL DEFAULT 0,
  `attempt` int(11) NOT NULL DEFAULT 0,
  `created_at` double NOT NULL,
  `run_at` double NOT NULL,
  `started_at` double DEFAULT NULL,
  `worker_id` bigint(20) DEFAULT NULL,
  `batch_id` bigint(20) DEFAULT NULL,
  `reports_on` bigint(20) DEFAULT NULL,
  `token` bigint(20) DEFAULT NULL,
  `state` enum('scheduled','blocked','ready','running','succeeded','failed','cancelled') NOT NULL,
  `task` varchar(200) NOT NULL,
  `queue` varchar(200) NOT NULL,
  `once` tinyint(1) NOT NULL DEFAULT 0,
  `watched` tinyint(1) NOT NULL DEFAULT 0,
  `checkpointed` tinyint(1) NOT NULL DEFAULT 0,
  `unique_key` varchar(500) DEFAULT NULL,
  `gates` longtext DEFAULT NULL,
  `progress` longtext DEFAULT NULL,
  `meta` longtext DEFAULT NULL,
  `failures` int(11) NOT NULL DEFAULT 0,
  `crashes` int(11) NOT NULL DEFAULT 0,
  `resumptions` int(11) NOT NULL DEFAULT 0,
  `blockers` int(11) NOT NULL DEFAULT 0,
  `light` tinyint(1) NOT NULL DEFAULT 0,
  `cancelling` tinyint(1) NOT NULL DEFAULT 0,
  `debounce_key` varchar(500) DEFAULT NULL,
  `line` varchar(500) DEFAULT NULL,
  `errors` longtext DEFAULT NULL,
  `args` longtext NOT NULL,
  `shared` tinyint(1) NOT NULL DEFAULT 0,
  `waits` longtext DEFAULT NULL,
  `fair_key` varchar(200) NOT NULL DEFAULT '',
  `weight` double DEFAULT NULL,
  `ordered_key` varchar(500) DEFAULT NULL,
  `skips` tinyint(1) NOT NULL DEFAULT 0,
  `holds_key` tinyint(1) NOT NULL DEFAULT 0,
  `woken_at` double DEFAULT NULL,
  `secret_keys` varchar(1000) NOT NULL DEFAULT '',
  `options` longtext DEFAULT NULL,
  `expires` double DEFAULT NULL,
  `tick` double DEFAULT NULL,
  `first_started_at` double DEFAULT NULL,
  `phase` tinyint(4) GENERATED ALWAYS AS (case when `state` = 'ready' and `line` is null then 1 when `line` > '-' then 2 when `state` = 'scheduled' then 3 when `state` = 'running' then 4 when `state` = 'blocked' then 5 else 0 end) STORED INVISIBLE,
  `lane` varchar(500) GENERATED ALWAYS AS (case `phase` when 1 then `queue` when 2 then `line` else '' end) STORED INVISIBLE,
  `place` double GENERATED ALWAYS AS (case when `phase` < 3 then -`priority` else (`phase` = 3) * `run_at` end) STORED INVISIBLE,
  `turn_key` varchar(200) GENERATED ALWAYS AS (case `phase` when 2 then `fair_key` else '' end) STORED INVISIBLE,
  `seen` tinyint(4) GENERATED ALWAYS AS (case when `state` = 'ready' and `woken_at` is not null then 2 when `phase` in (1,4) and `line` is null and `woken_at` is null then 1 else 0 end) STORED INVISIBLE,
  `needs` varchar(350) GENERATED ALWAYS AS (concat(`task`,`secret_keys`)) STORED INVISIBLE,
  `ranking` int(11) GENERATED ALWAYS AS (-`priority`) STORED INVISIBLE,
  `job_key` varchar(500) GENERATED ALWAYS AS (coalesce(`unique_key`,`debounce_key`)) STORED INVISIBLE,
  `batch_key` bigint(20) GENERATED ALWAYS AS (coalesce(`batch_id`,-`reports_on`)) STORED INVISIBLE,
  `expires_at` double GENERATED ALWAYS AS (case when `expires` is not null and `state` <> 'blocked' and `state` <> 'running' then `run_at` + `expires` end) STORED INVISIBLE,
  `room` varbinary(16) GENERATED ALWAYS AS (repeat('0',8 * (`worker_id` is null) + 8 * (`started_at` is null))) STORED INVISIBLE,
  PRIMARY KEY (`id`),
  KEY `onward_jobs_ready` (`phase`,`lane`,`place`,`turn_key`,`id`),
  KEY `onward_jobs_unique` (`job_key`),
  KEY `onward_jobs_batch` (`batch_key`,`id`),
  KEY `onward_jobs_by_task` (`seen`,`queue`,`needs`,`ranking`,`fair_key`,`id`),
  KEY `onward_jobs_ordered` (`ordered_key`,`holds_key` DESC,`id`),
  KEY `onward_jobs_expiring` (`expires_at`)
) ENGINE=InnoDB AUTO_INCREMENT=57 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_jobs VALUES
(1, 0, 0, 0, 1798909136.684417, 1798909136.684417, 1798909137.278941, NULL, NULL, NULL, NULL, 'ready', 'hang', 'crashing', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 1, 0, 0, 0, 0, NULL, NULL, '[{"attempt":1,"at":"2027-01-02T16:58:58.353507Z","message":"worker 1 (crashing) crashed while it held this job: its connection has been gone for 1 s","traceback":"worker 1 (crashing) crashed while it held this job: its connection has been gone for 1 s","exception":null,"worker_id":1,"started_at":"2027-01-02T16:58:57.278941Z","dropped":0}]', '{"label":"crashed"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, 1798909137.278941),
(8, 0, 0, 0, 1798909138.400413, 1798909138.400413, NULL, NULL, NULL, NULL, NULL, 'ready', 'rated', 'default', 0, 0, 0, NULL, '[["rate/3600s:mailer",1,3600.0]]', NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, 'rate/3600s:mailerdefaultrated1', NULL, '{"label":"rated, in line"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(10, 0, 0, 1, 1798909138.433971, 1798912738.628538, 1798909138.605024, NULL, NULL, NULL, NULL, 'scheduled', 'hopeless', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 1, 0, 0, 0, 1, 0, NULL, NULL, '[{"attempt":1,"at":"2027-01-02T16:58:58.624582Z","message":"KeyError: ''then''","traceback":"Traceback (most recent call last):\n  File \"shop.py\", line 111, in hopeless\n    raise KeyError(era())\nKeyError: ''then''\n","exception":"builtins.KeyError","worker_id":4,"started_at":"2027-01-02T16:58:58.605024Z","dropped":0}]', '{"label":"to be retried"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, 1798909138.605024),
(15, 0, 0, 0, 1798909138.438445, 1798909138.438445, NULL, NULL, NULL, NULL, NULL, 'ready', 'skipping', 'default', 0, 0, 0, NULL, '[["ordered:a",0,0.0]]', NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, 'ordered', NULL, '{"label":"behind a failure","key":"a","token":{"$secret":"6b5c88cd.gAAAAABrOSzSbFXlxMJByAj81yJ8fm061gtX2hlptpPWBPb9baThBcuGj0bQQl7Usxdo1wElOMfgPGJJlayS4tuyCoeWs1kDOyODg7CHdQODLJw01Zt9a98="}}', 0, NULL, 'a', 0.5, 'ordered:a', 1, 0, NULL, '
6b5c88cd', NULL, NULL, NULL, NULL),
(16, 0, 0, 0, 1798909138.439718, 1798912738.628538, 1798909138.605024, NULL, NULL, NULL, NULL, 'scheduled', 'skipping', 'default', 0, 0, 0, NULL, '[["ordered:b",0,0.0]]', NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, '-', NULL, '{"label":"snoozes with its key","key":"b","snoozes":true}', 0, NULL, 'b', 0.5, 'ordered:b', 1, 1, 0.0, '', NULL, NULL, NULL, 1798909138.605024),
(17, 0, 0, 0, 1798909138.440818, 1798909138.673897, 1798909138.680269, NULL, NULL, NULL, NULL, 'blocked', 'workflow', 'default', 0, 1, 1, 'workflow{"label":"workflow"}', NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"workflow"}', 0, '[{"name":"two","kind":"gather"}]', '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, 1798909138.605024),
(27, 0, 0, 0, 1798909138.691063, 1798995538.691063, NULL, NULL, NULL, NULL, NULL, 'scheduled', 'plain', 'default', 0, 1, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"child 1"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(29, 0, 0, 0, 1798909138.700035, 1798909138.700035, NULL, NULL, NULL, 2, NULL, 'ready', 'callback', 'paused', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"bad on_failure"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(30, 0, 0, 0, 1798909138.700035, 1798909138.700035, NULL, NULL, NULL, 2, NULL, 'ready', 'callback', 'paused', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"bad on_finish"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(31, 0, 0, 0, 1798909138.765762, 1798909138.765762, NULL, NULL, 8, NULL, NULL, 'ready', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"open member"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(32, 0, 1, 0, 1798909138.803945, 1798909138.803945, NULL, NULL, NULL, NULL, NULL, 'ready', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"hourly tick"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, 1798909138.779065, NULL),
(33, 2534574905989546353, 0, 1, 1798909138.84306, 1798909138.84306, 1798909139.409348, 6, NULL, NULL, NULL, 'running', 'limited', 'dying', 0, 1, 0, NULL, '[["limit:user:1",1,0.0]]', NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"holds the limit","user":1}', 0, NULL, '', NULL, NULL, 0, 0, 0.0, '', NULL, NULL, NULL, NULL),
(34, 1588503107853141908, 0, 1, 1798909138.843465, 1798909138.843465, 1798909139.448362, 6, NULL, NULL, NULL, 'running', 'resumable', 'dying', 0, 0, 1, NULL, NULL, '[2,5]', NULL, 0, 0, 1, 0, 1, 0, NULL, NULL, NULL, '{"label":"running halfway","aborts":false}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, 1798909139.409348),
(35, 2534574905989546353, 0, 1, 1798909138.843848, 1798909138.843848, 1798909139.409348, 6, NULL, NULL, NULL, 'running', 'hang', 'dying', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 1, NULL, NULL, NULL, '{"label":"cancelling"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(36, 2534574905989546353, 0, 1, 1798909138.844182, 1798909138.844182, 1798909139.409348, 6, NULL, NULL, NULL, 'running', 'once', 'dying', 1, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, '{"label":"once, running","hangs":true}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(37, 2534574905989546353, 0, 1, 1798909138.846896, 1798909138.856896, 1798909139.409348, 6, NULL, NULL, NULL, 'running', 'debounced', 'dying', 0, 0, 0, NULL, '[["debounce:doc:1\u001edebounced",1,0.0]]', NULL, NULL, 0, 0, 0, 0, 1, 0, 'doc:1debounced37', NULL, NULL, '{"label":"debounced, running","doc":1}', 0, NULL, '', NULL, NULL, 0, 0, 0.0, '', NULL, NULL, NULL, NULL),
(38, 2049068754398167922, 0, 1, 1798909138.847452, 1798909138.847452, 1798909139.383313, 7, NULL, NULL, NULL, 'running', 'hang', 'stopping', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"being stopped"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(39, 0, 0, 0, 1798909139.859706, 1798909139.859706, NULL, NULL, NULL, NULL, NULL, 'ready', 'limited', 'dying', 0, 0, 0, NULL, '[["limit:user:1",1,0.0]]', NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, 'limit:user:1dyinglimited1', NULL, '{"label":"limited, in line","user":1}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(40, 0, 0, 0, 1798909139.86162, 1798909139.86162, NULL, NULL, NULL, NULL, NULL, 'ready', 'twice_limited', 'dying', 0, 0, 0, NULL, '[["limit:user:1",1,0.0],["limit:twice_limited()",1,0.0]]', NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, 'limit:user:1dyingtwice_limited1', NULL, '{"label":"kin 1","user":1}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(41, 0, 0, 0, 1798909139.86162, 1798909139.86162, NULL, NULL, NULL, NULL, NULL, 'ready', 'twice_limited', 'dying', 0, 0, 0, NULL, '[["limit:user:1",1,0.0],["limit:twice_limited()",1,0.0]]', NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, 'kin:026dd7bf0878ee10173d278d01c10c0ddyingtwice_limited1', NULL, '{"label":"kin 2","user":1}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(42, 0, 0, 0, 1798909140.012296, 1798909140.012296, NULL, NULL, NULL, NULL, NULL, 'ready', 'typed', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"typed, ready","order":{"id":"00000000-0000-0000-0000-000000000007","placed":"2020-02-29T12:30:01.000005+05:30","due":["2020-03-01","09:15:00","P1DT0.000001S"],"prices":{"1152921504606846976":"1.10"},"sizes":["L"],"seal":"AP8=","note":"NUL \u0000, ''quotes\", \\, 100%s, a\nline, é and 🚀","weight":0.1,"address":{"town":"Århus"}},"where":{"$type":"Path","$value":"a/b"},"rest":[1,2],"extra":{"gift":true}}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(43, 0, 0, 0, 1798909140.01322, 1798909140.01322, NULL, NULL, NULL, NULL, NULL, 'ready', 'large', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(44, 0, 0, 0, 1798909140.014243, 1798909140.014243, NULL, NULL, NULL, NULL, NULL, 'ready', 'plain', 'paused', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"paused"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(45, 0, 0, 0, 1798909140.015656, 1798909140.015656, NULL, NULL, NULL, NULL, NULL, 'ready', 'particular', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, '{"label":"own options, ready"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', '{"retry":[[2,5.0,60.0],["builtins.KeyError"]],"on_failure":{"task":"alert","payload":"{\"job_id\":9007199254740991}","delay":0.0},"retention":{"succeeded":25920000000.0}}', 25920000000.0, NULL, NULL),
(46, 0, 0, 0, 1798909140.016982, 1798995540.016982, NULL, NULL, NULL, NULL, NULL, 'scheduled', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"delayed"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(47, 0, 0, 0, 1798909140.018625, 1798909140.018625, NULL, NULL, NULL, NULL, NULL, 'ready', 'keyed', 'default', 0, 1, 0, 'account:takenkeyed', NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"keyed, ready","account":"taken"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(48, 0, 0, 0, 1798909140.020126, 1798909140.020126, NULL, NULL, NULL, NULL, NULL, 'ready', 'keyed', 'default', 0, 0, 0, 'account:kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk#a04686fdd6a3e6a47b9a48dcb67be04209be7f0fef2578ed27ef2e23a3a17512keyed', NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"long key","account":"kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(49, 0, 0, 0, 1798909140.022303, 1798909140.022303, NULL, NULL, NULL, NULL, NULL, 'ready', 'singular', 'default', 0, 0, 0, 'singular{"label":"unique by arguments","order":{"Order":{"ad#f8c0f58b504ac60ba3dc032d7c91b4f50e25793996a734dda43d36ae1dee9102', NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"unique by arguments","order":{"id":"00000000-0000-0000-0000-000000000007","placed":"2020-02-29T12:30:01.000005+05:30","due":["2020-03-01","09:15:00","P1DT0.000001S"],"prices":{"1152921504606846976":"1.10"},"sizes":["L"],"seal":"AP8=","note":"NUL \u0000, ''quotes\", \\, 100%s, a\nline, é and 🚀","weight":0.1,"address":{"town":"Århus"}}}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(50, 0, 0, 0, 1798909140.024059, 1798909140.034059, NULL, NULL, NULL, NULL, NULL, 'scheduled', 'debounced', 'default', 0, 0, 0, NULL, '[["debounce:doc:1\u001edebounced",1,0.0]]', NULL, NULL, 0, 0, 0, 0, 1, 0, 'doc:1debounced', NULL, NULL, '{"label":"debounced, successor","doc":1}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(51, 0, -3, 0, 1798909140.026492, 1798909140.026492, NULL, NULL, NULL, NULL, 492100470698353567, 'ready', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, '{"request":"r-1","tags":[1,null]}', 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"ready"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(52, 0, 0, 0, 1798909140.047142, 1798909140.047142, NULL, NULL, 10, NULL, 4003377346230353859, 'ready', 'plain', 'paused', 0, 0, 0, 'plain{"label":"inner member"}', NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, NULL, NULL, NULL, '{"label":"inner member"}', 1, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(53, 0, 0, 0, 1798909140.060198, 1798909140.060198, NULL, NULL, NULL, NULL, NULL, 'blocked', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 1, 1, 0, NULL, NULL, NULL, '{"label":"after two jobs"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(54, 0, 0, 0, 1798909140.062132, 1798909140.062132, NULL, NULL, NULL, NULL, NULL, 'blocked', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 1, 1, 0, NULL, NULL, NULL, '{"label":"after a failure"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL),
(55, 0, 0, 0, 1798909140.064762, 1798909140.064762, NULL, NULL, NULL, NULL, NULL, 'blocked', 'plain', 'default', 0, 0, 0, NULL, NULL, NULL, NULL, 0, 0, 0, 1, 1, 0, NULL, NULL, NULL, '{"label":"after a batch"}', 0, NULL, '', NULL, NULL, 0, 0, NULL, '', NULL, NULL, NULL, NULL);
CREATE TABLE `onward_leader` (
  `id` int(11) NOT NULL,
  `term` bigint(20) NOT NULL,
  `worker_id` bigint(20) DEFAULT NULL,
  `expires_at` double NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_leader VALUES
(1, 5, 6, 1798909149.370087);
CREATE TABLE `onward_limits` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `used` int(11) NOT NULL,
  `name` varchar(500) NOT NULL,
  `waiting` longtext DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `onward_limits_name` (`name`,`id`)
) ENGINE=InnoDB AUTO_INCREMENT=6 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_limits VALUES
(1, 1, 'rate/3600s:mailer', '{"rate/3600s:mailer\u001fdefault\u001frated\u001f1\u001f":[1,[0,8],"",null]}'),
(3, 1, 'debounce:doc:1debounced', NULL),
(4, 1, 'limit:user:1', '{"limit:user:1\u001fdying\u001flimited\u001f1\u001f":[1,[0,39],"",null],"limit:user:1\u001fdying\u001ftwice_limited\u001f1\u001f":[1,[0,40],"",null]}'),
(5, 0, 'kin:026dd7bf0878ee10173d278d01c10c0d', '{"kin:026dd7bf0878ee10173d278d01c10c0d\u001fdying\u001ftwice_limited\u001f1\u001f":[1,[0,41],"",null]}');
CREATE TABLE `onward_links` (
  `kind` varchar(20) NOT NULL,
  `parent_id` bigint(20) NOT NULL,
  `waiter_id` bigint(20) NOT NULL,
  `met` tinyint(1) NOT NULL DEFAULT 0,
  PRIMARY KEY (`parent_id`,`kind`,`waiter_id`),
  KEY `onward_links_waiter` (`waiter_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_links VALUES
('job', 2, 53, 1),
('batch', 9, 55, 0),
('job', 12, 54, 0),
('job', 20, 21, 0),
('job', 33, 53, 0),
('guest', 47, 9, 0);
CREATE TABLE `onward_message_keys` (
  `job_id` bigint(20) NOT NULL,
  `message_key` varchar(500) NOT NULL,
  PRIMARY KEY (`job_id`,`message_key`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_message_keys VALUES
(17, 'read'),
(17, 'unread');
CREATE TABLE `onward_messages` (
  `job_id` bigint(20) NOT NULL,
  `position` bigint(20) NOT NULL,
  `sent_at` double NOT NULL,
  `topic` varchar(500) NOT NULL,
  `value` longtext NOT NULL,
  PRIMARY KEY (`job_id`,`topic`,`position`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_messages VALUES
(17, 2, 1798909138.447671, 'note', '"then"');
CREATE TABLE `onward_mutexes` (
  `name` varchar(500) NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
CREATE TABLE `onward_openings` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `opens_at` double NOT NULL,
  `places` int(11) NOT NULL,
  `gate` varchar(500) NOT NULL,
  `bundle` longtext DEFAULT NULL,
  `copied` tinyint(1) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`),
  KEY `onward_openings_time` (`opens_at`),
  KEY `onward_openings_gate` (`gate`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
CREATE TABLE `onward_pauses` (
  `queue` varchar(200) NOT NULL,
  `paused_at` double NOT NULL,
  PRIMARY KEY (`queue`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_pauses VALUES
('paused', 1798909138.387186);
CREATE TABLE `onward_payloads` (
  `job_id` bigint(20) NOT NULL,
  `payload` longtext NOT NULL,
  PRIMARY KEY (`job_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_payloads VALUES
(4, '{"label":"large, done","text":"0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789"}'),
(43, '{"label":"large, ready","text":"0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789"}');
CREATE TABLE `onward_releases` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `due_at` double NOT NULL,
  `permits` longtext NOT NULL,
  PRIMARY KEY (`id`),
  KEY `onward_releases_time` (`due_at`)
) ENGINE=InnoDB AUTO_INCREMENT=6 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_releases VALUES
(1, 1798912738.6144822, '{"rate/3600s:mailer":1}'),
(5, 1798909140.090194, '{"limit:user:2":0}');
CREATE TABLE `onward_schedules` (
  `name` varchar(500) NOT NULL,
  `next_at` double NOT NULL,
  `last_at` double DEFAULT NULL,
  `last_job_id` bigint(20) DEFAULT NULL,
  `declared_at` double DEFAULT NULL,
  `paused` tinyint(1) NOT NULL DEFAULT 0,
  `definition` longtext NOT NULL,
  `skipped` bigint(20) NOT NULL DEFAULT 0,
  `skipped_at` double DEFAULT NULL,
  PRIMARY KEY (`name`),
  KEY `onward_schedules_next` (`next_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_schedules VALUES
('added, paused', 1798934400.0, NULL, NULL, NULL, 1, '{"call":{"task":"plain","payload":"{\"label\":\"unwanted tick\"}","delay":0.0},"timetable":{"cron":"0 0 * * *","every":null,"tz":"UTC"},"skip_if_running":false}', 0, NULL),
('declared, paused', 1798912736.674607, NULL, NULL, 1798909139.358309, 1, '{"call":{"task":"plain","payload":"{\"label\":\"unwanted tick\"}","delay":0.0},"timetable":{"cron":null,"every":3600.0,"tz":"UTC"},"skip_if_running":false}', 0, NULL),
('hourly', 1798912738.828065, 1798909138.779065, 32, NULL, 0, '{"call":{"task":"plain","payload":"{\"label\":\"hourly tick\"}","priority":1,"delay":0.0},"timetable":{"cron":null,"every":3600.0,"tz":"UTC"},"skip_if_running":true}', 1, 1798909138.8090649),
('nightly', 1798947000.0, NULL, NULL, 1798909139.358309, 0, '{"call":{"task":"plain","payload":"{\"label\":\"nightly tick\"}","delay":0.0},"timetable":{"cron":"30 4 * * *","every":null,"tz":"Europe/Berlin"},"skip_if_running":false}', 0, NULL);
CREATE TABLE `onward_secret_keys` (
  `key_id` varchar(500) NOT NULL,
  `digest_key` longtext NOT NULL,
  PRIMARY KEY (`key_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_secret_keys VALUES
('6b5c88cd', 'gAAAAABrOSzREMNeOKEYE0BXHMhtVDJLTsv15CXVBuHJ03usofxxwIV52Y0k7ySnwm4HwmsPidYg7DOmbym_LSPQk_gxR6noIRYOwSXIULAgxZwq_ln_yfbrVBzG36FHm7elmDBrZ2ui'),
('d73e2dac', 'gAAAAABrOSzRKiEOkUX2rj0wfw8Xy5r4K8aGvFJAIYNETUb6rhxFyw6jscFC6BXwdLY_8rlu3ASZitU2w3fmd3WWa_g7eYUSRByawxkZDL0Dr-v0RXvD_WNDB1IGGo4EPaZcb6ThPtFf');
CREATE TABLE `onward_shards` (
  `position` int(11) NOT NULL,
  `name` longtext NOT NULL,
  `is_own` tinyint(1) NOT NULL,
  PRIMARY KEY (`position`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_shards VALUES
(0, 'first', 1),
(1, 'second', 0);
CREATE TABLE `onward_signals` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `sent_at` double NOT NULL,
  `repeats` tinyint(1) NOT NULL,
  `messages` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=90 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_signals VALUES
(1, 1798909136.678624, 0, '[["work","schedules"]]'),
(2, 1798909136.684195, 0, '[["work","ready 0 crashing"]]'),
(3, 1798909137.253293, 0, '[["work","schedules"]]'),
(4, 1798909138.35745, 0, '[["work","ready inf crashing"]]'),
(5, 1798909138.387426, 0, '[["work","pause paused"]]'),
(6, 1798909138.392174, 0, '[["work","ready 3 default"]]'),
(7, 1798909138.39319, 0, '[["work","ready 0 default"]]'),
(8, 1798909138.394802, 0, '[["work","ready 0 default"]]'),
(9, 1798909138.39569, 0, '[["work","ready 0 default"]]'),
(10, 1798909138.398873, 0, '[["work","ready 0 default"]]'),
(11, 1798909138.399307, 1, '[["work","ready 0 default"]]'),
(12, 1798909138.402117, 0, '[["work","schedules"]]'),
(13, 1798909138.4248, 0, '[["work","ready 0 default"]]'),
(14, 1798909138.433878, 0, '[["work","ready 0 default"]]'),
(15, 1798909138.434299, 0, '[["work","ready 0 default"]]'),
(16, 1798909138.43466, 0, '[["work","ready 0 default"]]'),
(17, 1798909138.436335, 0, '[["work","ready 0 default"]]'),
(18, 1798909138.436857, 1, '[["work","ready 0 default"]]'),
(19, 1798909138.45389, 1, '[["work","ready 0 default"]]'),
(20, 1798909138.479853, 0, '[["wait","job 22 22"],["wait","batch 3 3"]]'),
(21, 1798909138.483613, 0, '[["work","ready 0 removed"]]'),
(22, 1798909138.508829, 0, '[]'),
(23, 1798909138.513449, 0, '[]'),
(24, 1798909138.513727, 0, '[["work","ready inf removed"]]'),
(25, 1798909138.528152, 0, '[]'),
(26, 1798909138.52833, 0, '[["wait","job 23 23"]]'),
(27, 1798909138.538662, 0, '[["wait","batch 5 5"]]'),
(28, 1798909138.542325, 0, '[["wait","batch 6 6"]]'),
(29, 1798909138.555896, 0, '[["wait","batch 7 7"]]'),
(30, 1798909138.557829, 0, '[["wait","batch 4 4"]]'),
(31, 1798909138.609466, 0, '[["work","opening 3602.0"]]'),
(32, 1798909138.612708, 0, '[]'),
(33, 1798909138.613399, 0, '[["wait","job 2 2"]]'),
(34, 1798909138.619136, 0, '[["work","opening 3600.0008109849987"]]'),
(35, 1798909138.62427, 0, '[["wait","job 17 17"]]'),
(36, 1798909138.634603, 0, '[]'),
(37, 1798909138.634934, 0, '[["wait","job 3 13"],["work","opening 0.0"],["work","ready inf default"],["work","due 3600.0"]]'),
(38, 1798909138.638271, 0, '[]'),
(39, 1798909138.638718, 0, '[["work","ready inf default"]]'),
(40, 1798909138.64893, 0, '[]'),
(41, 1798909138.649091, 0, '[["work","ready 0 default"],["wait","job 18 19"],["work","ready inf default"],["wait","batch 1 1"]]'),
(42, 1798909138.650342, 0, '[["work","ready -inf default"]]'),
(43, 1798909138.652837, 0, '[["work","ready 0 default"]]'),
(44, 1798909138.655211, 0, '[]'),
(45, 1798909138.655464, 0, '[["wait","job 12 12"]]'),
(46, 1798909138.658028, 0, '[]'),
(47, 1798909138.676479, 0, '[]'),
(48, 1798909138.676633, 0, '[["wait","job 14 14"],["work","opening 0.0"],["work","ready inf default"],["wait","job 24 24"]]'),
(49, 1798909138.694503, 0, '[["work","due 86400.0"]]'),
(50, 1798909138.700929, 0, '[]'),
(51, 1798909138.701075, 0, '[["wait","job 25 26"],["wait","job 21 21"],["wait","job 11 20"],["work","ready 0 paused"],["wait","batch 2 2"]]'),
(52, 1798909138.702808, 0, '[]'),
(53, 1798909138.766314, 0, '[["work","ready 0 default"]]'),
(54, 1798909138.769741, 0, '[["work","schedules"]]'),
(55, 1798909138.805298, 0, '[["work","ready 1 default"]]'),
(56, 1798909138.83929, 0, '[["work","schedules"]]'),
(57, 1798909138.841358, 0, '[["work","schedules"]]'),
(58, 1798909138.842652, 0, '[["work","schedules"]]'),
(59, 1798909138.843, 0, '[["work","ready 0 dying"]]'),
(60, 1798909138.8434, 0, '[["work","ready 0 dying"]]'),
(61, 1798909138.843772, 0, '[["work","ready 0 dying"]]'),
(62, 1798909138.844115, 0, '[["work","ready 0 dying"]]'),
(63, 1798909138.847122, 0, '[["work","due 0.01"]]'),
(64, 1798909138.847379, 0, '[["work","ready 0 stopping"]]'),
(65, 1798909139.366128, 0, '[["work","ready inf dying"]]'),
(66, 1798909139.442501, 0, '[]'),
(67, 1798909139.442745, 0, '[["work","ready inf dying"]]'),
(68, 1798909139.858614, 0, '[["work","cancel"]]'),
(69, 1798909139.859575, 0, '[["work","ready 0 dying"]]'),
(70, 1798909139.861456, 0, '[["work","ready 0 dying"]]'),
(71, 1798909140.012033, 0, '[["work","ready 0 default"]]'),
(72, 1798909140.013787, 0, '[["work","ready 0 default"]]'),
(73, 1798909140.014144, 0, '[["work","ready 0 paused"]]'),
(74, 1798909140.015557, 0, '[["work","ready 0 default"]]'),
(75, 1798909140.016881, 0, '[["work","due 86400.0"]]'),
(76, 1798909140.018905, 0, '[["work","ready 0 default"]]'),
(77, 1798909140.020535, 0, '[["work","ready 0 default"]]'),
(78, 1798909140.022618, 0, '[["work","ready 0 default"]]'),
(79, 1798909140.023062, 1, '[["work","ready 0 default"]]'),
(80, 1798909140.024362, 0, '[["work","due 0.01"]]'),
(81, 1798909140.026937, 0, '[["work","ready -3 default"]]'),
(82, 1798909140.051937, 0, '[["work","ready 0 paused"]]'),
(83, 1798909140.061174, 0, '[["work","ready 0 default"]]'),
(84, 1798909140.062871, 0, '[["work","ready 0 default"]]'),
(85, 1798909140.065443, 0, '[["work","ready 0 default"]]'),
(86, 1798909140.077289, 0, '[["wait","job 28 28"],["work","due 0.002"]]'),
(87, 1798909140.088107, 0, '[["work","ready 0 default"]]'),
(88, 1798909140.090888, 0, '[["work","opening 0.0"],["wait","job 56 56"]]'),
(89, 1798909140.09783, 0, '[["work","pause paused"]]');
CREATE TABLE `onward_streams` (
  `job_id` bigint(20) NOT NULL,
  `position` bigint(20) NOT NULL,
  `published_at` double NOT NULL,
  `place` bigint(20) DEFAULT NULL,
  `digest` bigint(20) NOT NULL,
  `value` longtext NOT NULL,
  PRIMARY KEY (`job_id`,`position`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_streams VALUES
(17, 1, 1798909138.621505, 5699395999558421564, -4518743690635090726, '"then"');
CREATE TABLE `onward_wakeups` (
  `job_id` bigint(20) NOT NULL,
  `due_at` double NOT NULL,
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  PRIMARY KEY (`id`),
  KEY `onward_wakeups_time` (`due_at`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_wakeups VALUES
(17, 1798909140.077722, 1);
CREATE TABLE `onward_worker_deaths` (
  `worker_id` bigint(20) NOT NULL,
  `heartbeat_at` double NOT NULL,
  `found_at` double NOT NULL,
  `jobs` int(11) NOT NULL,
  `instance_id` longtext NOT NULL,
  `reason` longtext NOT NULL,
  PRIMARY KEY (`worker_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_worker_deaths VALUES
(1, 1798909137.239228, 1798909138.351309, 1, 'crashing', 'its connection has been gone for 1 s');
CREATE TABLE `onward_workers` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `started_at` double NOT NULL,
  `heartbeat_at` double NOT NULL,
  `lease` double NOT NULL,
  `pid` int(11) NOT NULL,
  `concurrency` int(11) NOT NULL,
  `has_lock` tinyint(1) NOT NULL DEFAULT 0,
  `stopping` tinyint(1) NOT NULL DEFAULT 0,
  `instance_id` longtext NOT NULL,
  `host` longtext NOT NULL,
  `ticket` longtext DEFAULT NULL,
  `queues` longtext DEFAULT NULL,
  `tasks` longtext NOT NULL,
  `format` int(11) NOT NULL DEFAULT 1,
  `secret_keys` varchar(1000) NOT NULL DEFAULT '',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=8 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC;
INSERT INTO onward_workers VALUES
(6, 1798909139.333223, 1798909139.839304, 6.0, 106, 16, 1, 0, 'dying', 'host', '1695aa3c5945ce8b38ee75e8fe36d796', '["dying"]', '["alert","broken","callback","debounced","hang","holding","hopeless","keyed","large","limited","once","particular","plain","rated","resumable","singular","skipping","twice_limited","typed","workflow"]', 2, '6b5c88cd d73e2dac'),
(7, 1798909139.344401, 1798909139.954981, 6.0, 107, 16, 1, 1, 'stopping', 'host', '901ccda3a78003a617c1f0e51ad4a09a', '["stopping"]', '["alert","broken","callback","debounced","hang","holding","hopeless","keyed","large","limited","once","particular","plain","rated","resumable","singular","skipping","twice_limited","typed","workflow"]', 2, '6b5c88cd d73e2dac');
