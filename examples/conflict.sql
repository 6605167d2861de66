-- @title A batch meets a row that only the subscriber has
-- @set subscription.streaming = on

-- @both
CREATE TABLE t (id int PRIMARY KEY, note text);

-- @subscriber
INSERT INTO t VALUES (3, 'local');

-- @workload
INSERT INTO t SELECT n, 'remote' FROM generate_series(1, 5) n;

-- @workload subscriber
DELETE FROM t WHERE note = 'local';
-- @event enable

-- @probes
SELECT note FROM t WHERE id = 3;
