BEGIN TRANSACTION;
CREATE TABLE accounts (
	id TEXT NOT NULL, 
	email TEXT NOT NULL, 
	subject TEXT, 
	created BIGINT NOT NULL, 
	balance BIGINT NOT NULL, 
	held BIGINT NOT NULL, 
	team TEXT, 
	"plan" TEXT NOT NULL, 
	seats INTEGER NOT NULL, 
	next_plan TEXT NOT NULL, 
	next_seats INTEGER NOT NULL, 
	plan_given BOOLEAN NOT NULL, 
	plan_since BIGINT, 
	plan_months INTEGER NOT NULL, 
	plan_until BIGINT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(team) REFERENCES accounts (id), 
	UNIQUE (email), 
	UNIQUE (subject)
);
INSERT INTO "accounts" VALUES('acct_94d3ac3b5b8acfe8a7c95c36','owner@example.com',NULL,1798232942,12998916,0,NULL,'team',2,'team',2,1,1798232942,1,1800911342);
INSERT INTO "accounts" VALUES('acct_f7448d758c65433c6eedfb01','member@example.com',NULL,1798232942,0,0,'acct_94d3ac3b5b8acfe8a7c95c36','free',1,'free',1,0,NULL,0,NULL);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE claims (
	id TEXT NOT NULL, 
	payment TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	void BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "claims" VALUES('re_sample','pi_sample','refund',3000000,0);
CREATE TABLE devices (
	digest TEXT NOT NULL, 
	code TEXT NOT NULL, 
	name TEXT NOT NULL, 
	expires BIGINT NOT NULL, 
	asked BIGINT NOT NULL, 
	account TEXT, 
	denied BOOLEAN NOT NULL, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(account) REFERENCES accounts (id), 
	UNIQUE (code)
);
CREATE TABLE entries (
	id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	label TEXT NOT NULL, 
	payer TEXT NOT NULL, 
	account TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	input BIGINT NOT NULL, 
	cached BIGINT NOT NULL, 
	output BIGINT NOT NULL, 
	estimated BOOLEAN NOT NULL, workload TEXT, seconds BIGINT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(account) REFERENCES accounts (id), 
	FOREIGN KEY(payer) REFERENCES accounts (id), 
	UNIQUE ("key")
);
INSERT INTO "entries" VALUES(1,'included:acct_94d3ac3b5b8acfe8a7c95c36:1798232942:0:Team, 2 seats',1798232942,'included','Team, 2 seats','acct_94d3ac3b5b8acfe8a7c95c36','acct_94d3ac3b5b8acfe8a7c95c36',6000000,0,0,0,0,NULL,NULL);
INSERT INTO "entries" VALUES(2,'top-up:cs_sample',1798232942,'top-up','Stripe','acct_94d3ac3b5b8acfe8a7c95c36','acct_94d3ac3b5b8acfe8a7c95c36',10000000,0,0,0,0,NULL,NULL);
INSERT INTO "entries" VALUES(3,'reversal:cs_sample:0',1798232942,'reversal','Refund or dispute','acct_94d3ac3b5b8acfe8a7c95c36','acct_94d3ac3b5b8acfe8a7c95c36',-3000000,0,0,0,0,NULL,NULL);
INSERT INTO "entries" VALUES(4,'use:use_sample',1798232942,'model','fast','acct_94d3ac3b5b8acfe8a7c95c36','acct_f7448d758c65433c6eedfb01',-1050,200,100,40,0,NULL,NULL);
INSERT INTO "entries" VALUES(5,'awake:service-038b26594d3a:60',1798236627,'awake','bot','acct_94d3ac3b5b8acfe8a7c95c36','acct_94d3ac3b5b8acfe8a7c95c36',-34,0,0,0,0,'service-038b26594d3a',60);
CREATE TABLE facts (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "facts" VALUES('secrets'' key','e44ec2ee4b426d39');
CREATE TABLE holds (
	id TEXT NOT NULL, 
	payer TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	replica TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(payer) REFERENCES accounts (id)
);
CREATE TABLE invitations (
	team TEXT NOT NULL, 
	email TEXT NOT NULL, 
	PRIMARY KEY (team, email), 
	FOREIGN KEY(team) REFERENCES accounts (id)
);
CREATE TABLE keys (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	account TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	ending TEXT NOT NULL, 
	created BIGINT NOT NULL, 
	expires BIGINT, workload TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(account) REFERENCES accounts (id), 
	UNIQUE (digest)
);
INSERT INTO "keys" VALUES('key_7e2e089f7ee3da6345c2bef8','78e498b102c51c505cd768d100ffaa6aecaf2004a4c7b1e725c2ecf874509176','acct_94d3ac3b5b8acfe8a7c95c36','api','A sample','mple',1798232942,NULL,NULL);
CREATE TABLE postings (
	entry BIGINT NOT NULL, 
	book TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	PRIMARY KEY (entry, book), 
	FOREIGN KEY(entry) REFERENCES entries (id)
);
INSERT INTO "postings" VALUES(1,'credit:acct_94d3ac3b5b8acfe8a7c95c36',6000000);
INSERT INTO "postings" VALUES(1,'plans',-6000000);
INSERT INTO "postings" VALUES(2,'credit:acct_94d3ac3b5b8acfe8a7c95c36',10000000);
INSERT INTO "postings" VALUES(2,'stripe',-10000000);
INSERT INTO "postings" VALUES(3,'credit:acct_94d3ac3b5b8acfe8a7c95c36',-3000000);
INSERT INTO "postings" VALUES(3,'stripe',3000000);
INSERT INTO "postings" VALUES(4,'credit:acct_94d3ac3b5b8acfe8a7c95c36',-1050);
INSERT INTO "postings" VALUES(4,'providers',1000);
INSERT INTO "postings" VALUES(4,'margin',50);
INSERT INTO "postings" VALUES(5,'credit:acct_94d3ac3b5b8acfe8a7c95c36',-34);
INSERT INTO "postings" VALUES(5,'hosting',34);
CREATE TABLE replicas (
	id TEXT NOT NULL, 
	seen BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE secrets (
	account TEXT NOT NULL, 
	name TEXT NOT NULL, 
	sealed BLOB NOT NULL, 
	PRIMARY KEY (account, name), 
	FOREIGN KEY(account) REFERENCES accounts (id)
);
INSERT INTO "secrets" VALUES('acct_94d3ac3b5b8acfe8a7c95c36','WORD',X'262B8A8F6E81F375710B23C62396750FC041719E6CE9F1276025BDF9E4089FF757900802A15EAB');
CREATE TABLE shares (
	team TEXT NOT NULL, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	source TEXT NOT NULL, 
	ref TEXT, 
	PRIMARY KEY (team, name), 
	FOREIGN KEY(team) REFERENCES accounts (id)
);
INSERT INTO "shares" VALUES('acct_94d3ac3b5b8acfe8a7c95c36','style','skill','https://example.com/style.git',NULL);
CREATE TABLE top_ups (
	id TEXT NOT NULL, 
	account TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	"plan" TEXT, 
	seats INTEGER NOT NULL, 
	payment TEXT, 
	reversed BIGINT NOT NULL, 
	reversals INTEGER NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(account) REFERENCES accounts (id)
);
INSERT INTO "top_ups" VALUES('cs_sample','acct_94d3ac3b5b8acfe8a7c95c36',10000000,NULL,1,'pi_sample',3000000,1);
CREATE TABLE videos (
	id TEXT NOT NULL, 
	account TEXT NOT NULL, 
	payer TEXT NOT NULL, 
	model TEXT NOT NULL, 
	job TEXT NOT NULL, 
	seconds INTEGER NOT NULL, 
	created BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	charged BIGINT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(account) REFERENCES accounts (id), 
	FOREIGN KEY(payer) REFERENCES accounts (id)
);
CREATE TABLE workload_files (
	workload TEXT NOT NULL, 
	name TEXT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (workload, name), 
	FOREIGN KEY(workload) REFERENCES workloads (id)
);
INSERT INTO "workload_files" VALUES('service-038b26594d3a','upload',X'616E2075706C6F6164');
CREATE TABLE workload_logs (
	workload TEXT NOT NULL, 
	"end" BIGINT NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY (workload, "end"), 
	FOREIGN KEY(workload) REFERENCES workloads (id)
);
INSERT INTO "workload_logs" VALUES('service-038b26594d3a',8,'It ran.
');
INSERT INTO "workload_logs" VALUES('service-038b26594d3a',25,'[talos] Stopped.
');
CREATE TABLE workloads (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	account TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	host TEXT, 
	wanted TEXT NOT NULL, 
	created BIGINT NOT NULL, 
	version BIGINT NOT NULL, 
	memory_mb BIGINT NOT NULL, 
	wish TEXT NOT NULL, 
	ending TEXT NOT NULL, 
	note TEXT NOT NULL, 
	visited BIGINT NOT NULL, 
	failures BIGINT NOT NULL, 
	not_before BIGINT NOT NULL, 
	phase TEXT NOT NULL, 
	run BIGINT NOT NULL, 
	running_version BIGINT NOT NULL, 
	running_mb BIGINT NOT NULL, 
	began BIGINT NOT NULL, 
	seen BIGINT NOT NULL, 
	reported BIGINT NOT NULL, 
	address TEXT, 
	ready BOOLEAN NOT NULL, 
	waiting BOOLEAN NOT NULL, 
	billed_until BIGINT, 
	awake_seconds BIGINT NOT NULL, 
	awake_before BIGINT NOT NULL, 
	mb_seconds BIGINT NOT NULL, 
	stored_mb BIGINT NOT NULL, 
	stored_at BIGINT NOT NULL, 
	over_mb_seconds BIGINT NOT NULL, 
	over_billed BIGINT NOT NULL, 
	storage_billed_at BIGINT NOT NULL, 
	delivered BOOLEAN NOT NULL, 
	report TEXT NOT NULL, 
	pull_request TEXT, 
	PRIMARY KEY (number), 
	FOREIGN KEY(account) REFERENCES accounts (id), 
	UNIQUE (host), 
	UNIQUE (id)
);
INSERT INTO "workloads" VALUES(1,'service-038b26594d3a','acct_94d3ac3b5b8acfe8a7c95c36','service','bot',NULL,'{"kind":"service","name":"bot","memory_mb":256,"command":"sh run","secrets":["WORD"]}',1798236627,1,256,'stop','stopped','',1798236627,0,0,'down',1,1,256,1798236627,0,0,NULL,0,0,NULL,60,0,15360,0,0,0,0,0,0,'',NULL);
CREATE INDEX ix_accounts_plan_until ON accounts (plan_until);
CREATE INDEX ix_accounts_team ON accounts (team);
CREATE INDEX ix_claims_payment ON claims (payment);
CREATE INDEX ix_entries_account ON entries (account, at);
CREATE INDEX ix_entries_payer ON entries (payer, at);
CREATE INDEX ix_invitations_email ON invitations (email);
CREATE INDEX ix_keys_account ON keys (account);
CREATE INDEX ix_top_ups_payment ON top_ups (payment);
CREATE INDEX ix_videos_state ON videos (state);
CREATE INDEX ix_postings_book ON postings (book);
CREATE TRIGGER entries_no_update BEFORE update ON entries BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER entries_no_delete BEFORE delete ON entries BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER postings_no_update BEFORE update ON postings BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER postings_no_delete BEFORE delete ON postings BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE INDEX ix_workloads_account ON workloads (account);
CREATE INDEX ix_workloads_phase ON workloads (phase);
CREATE INDEX ix_workloads_wish ON workloads (wish);
CREATE INDEX ix_entries_workload ON entries (workload);
CREATE INDEX ix_keys_workload ON keys (workload);
COMMIT;
