-- The state database as version 1 of its format wrote it. Never edit this: every later version must open it.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE alert_marks (id TEXT PRIMARY KEY, mark TEXT NOT NULL, at_millis INTEGER NOT NULL) STRICT;
CREATE TABLE audit (sequence INTEGER PRIMARY KEY, record TEXT NOT NULL, hash TEXT NOT NULL) STRICT;
INSERT INTO "audit" VALUES(1,'{"time":"2027-01-02T14:40:31.716Z","principal":"agent","client":"sluice call","tool":"list_jobs","eventStore":"bookshop","namespace":"europe","decision":"allowed","outcome":"ok","durationMicros":15185,"simulated":true}','cdd21dc6a4d9adb3526eb3e7f360bafb5a28e682ac5a3e5ed4b5bb8704e1f95e');
INSERT INTO "audit" VALUES(2,'{"time":"2027-01-02T14:40:31.779Z","principal":"agent","client":"sluice call","tool":"stop_job","eventStore":"bookshop","namespace":"europe","targets":["9e3779b9-7f4a-4c15-b39c-c0605cedc835"],"decision":"allowed","outcome":"pending_approval","durationMicros":11824,"actionId":"act-a046d7be0b73","simulated":true}','ca29210b8018d492c0ec5c23e0190c53994df40b4d31d90512b72bf77a02b6a7');
CREATE TABLE audit_ends (name TEXT PRIMARY KEY, sequence INTEGER NOT NULL, hash TEXT NOT NULL) STRICT;
INSERT INTO "audit_ends" VALUES('pruned',0,'');
INSERT INTO "audit_ends" VALUES('head',2,'ca29210b8018d492c0ec5c23e0190c53994df40b4d31d90512b72bf77a02b6a7');
CREATE TABLE changes (principal TEXT NOT NULL, at_millis INTEGER NOT NULL) STRICT;
INSERT INTO "changes" VALUES('agent (simulated)',1798900831780);
CREATE TABLE proposals (
        id TEXT PRIMARY KEY, document TEXT NOT NULL, expires_millis INTEGER NOT NULL, status TEXT NOT NULL,
        signature TEXT, note TEXT
    ) STRICT;
INSERT INTO "proposals" VALUES('act-a046d7be0b73','{
  "sluiceProposal": 1,
  "actionId": "act-a046d7be0b73",
  "principal": "agent",
  "deployment": {
    "settingsFile": null,
    "simulated": true
  },
  "proposedAt": "2027-01-02T14:40:31.791Z",
  "expiresAt": "2027-01-02T14:55:31.791Z",
  "tool": "stop_job",
  "arguments": {
    "jobId": "9e3779b9-7f4a-4c15-b39c-c0605cedc835"
  },
  "preview": {
    "claim": {
      "eventStore": "bookshop",
      "namespace": "europe",
      "targets": [
        "9e3779b9-7f4a-4c15-b39c-c0605cedc835"
      ]
    },
    "effect": "Stops the ReplayObserver job 9e3779b9-7f4a-4c15-b39c-c0605cedc835.",
    "before": {
      "id": "9e3779b9-7f4a-4c15-b39c-c0605cedc835",
      "type": "ReplayObserver",
      "details": "Bookshop.SearchIndex",
      "status": "Running"
    },
    "warnings": [
      "A stopped replay leaves Bookshop.SearchIndex Replaying: it handles no new event, and a projection''s read model stays empty, until resume_job or delete_job."
    ]
  }
}
',1798901731791,'pending',NULL,NULL);
CREATE INDEX changes_by_principal ON changes (principal, at_millis);
COMMIT;
