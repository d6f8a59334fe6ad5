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
INSERT INTO "accounts" VALUES('acct_4293b7059efef84dd6a9faa3','a@example.com',NULL,1798276983,101089359,0,NULL,'pro',1,'pro',1,1,1798276983,1,1800955383);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0003');
CREATE TABLE buy_backs (
	"transaction" TEXT NOT NULL, 
	job TEXT NOT NULL, 
	state TEXT NOT NULL, 
	raw TEXT NOT NULL, 
	proof TEXT NOT NULL, 
	recipient TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	amount BIGINT NOT NULL, 
	units TEXT NOT NULL, 
	share TEXT NOT NULL, 
	block BIGINT, 
	PRIMARY KEY ("transaction")
);
INSERT INTO "buy_backs" VALUES('0x47dcab7c30f5a9ac206651bd3f6fc7107ee60bd82e5c51bb6bf4600073c9b6f5','fees','done','0x02f901748301863d01843b4292e28440c81b8c8302f57494a0bcb2140dce5cf8dd708c6c2174248b8e4279c080b90104414bf389000000000000000000000000b35b8b030a4bc592ea8ccf3684512ce083f108dc0000000000000000000000008f7a45ebde059392e46a46dcc14ab24681a961ea0000000000000000000000000000000000000000000000000000000000000bb8000000000000000000000000000000000000000000000000000000000000dead000000000000000000000000000000000000000000000000000000006b31a8e0000000000000000000000000000000000000000000000000000000000bebc2000000000000000000000000000000000000000000000002171cb75d71f0c5434e0000000000000000000000000000000000000000000000000000000000000000c080a05820303f96cac242e65f3679cde116a6b45c5b5d15549968b01c89c55b93d29ca05c98c971e3cd7860158a49ca34a451537ba02605b6cdab028d68460ec6b46827','{"transaction":"0x47dcab7c30f5a9ac206651bd3f6fc7107ee60bd82e5c51bb6bf4600073c9b6f5","owner":"0xd3A2B4C99722474fAEa6F56B5648324bdE67E2db","nonce":"1","block":"25"}','0x000000000000000000000000000000000000dead',1798416008,200000000,'9968012378331760642637','1',26);
CREATE TABLE claims (
	id TEXT NOT NULL, 
	payment TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	void BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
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
INSERT INTO "entries" VALUES(1,'token:0x178dc6a218083ccd05aba0df543eaf78703b6b6c058be5e6b335ce3fe0900e3d:0x2dc1db64270f87939226f2c43e5c89d0044d00fe:5000000000000000000000:1:0',1798276986,'token','5000 TALOS in 0x178dc6a2…','acct_4293b7059efef84dd6a9faa3','acct_4293b7059efef84dd6a9faa3',99992147,0,0,0,0,NULL,NULL);
INSERT INTO "entries" VALUES(2,'reward:0x2dc1db64270f87939226f2c43e5c89d0044d00fe:20815:0',1798276986,'reward','99988.425925925925925925 TALOS staked on 2026-12-28','acct_4293b7059efef84dd6a9faa3','acct_4293b7059efef84dd6a9faa3',1097212,0,0,0,0,NULL,NULL);
CREATE TABLE facts (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "facts" VALUES('token','0x8f7a45ebde059392e46a46dcc14ab24681a961ea with stakes at 0x39c2540cc64c8562269200ee459dc2853aab9d87 on eip155:99901');
INSERT INTO "facts" VALUES('token index','0x15452ec016c4dc8c549e7fe6ff4b26324ea8b7a4 0');
INSERT INTO "facts" VALUES('token reward day','20816');
INSERT INTO "facts" VALUES('token figures','{"block":36,"time":1798502404,"confirmed":33,"symbol":"TALOS","decimals":18,"supply":"1000000000","burned":"19968.012378331760642637","to_burn":"500","staked":"100000","next_burn":1798934402,"burn_share":1000,"lock_seconds":7776000,"penalty_share":1000,"usd":"0.0200264410873","waits":""}');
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
INSERT INTO "keys" VALUES('key_05f16a115d5e12cf960985fb','78e498b102c51c505cd768d100ffaa6aecaf2004a4c7b1e725c2ecf874509176','acct_4293b7059efef84dd6a9faa3','api','From the operator','4f04',1798276983,NULL,NULL);
CREATE TABLE postings (
	entry BIGINT NOT NULL, 
	book TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	PRIMARY KEY (entry, book), 
	FOREIGN KEY(entry) REFERENCES entries (id)
);
INSERT INTO "postings" VALUES(1,'credit:acct_4293b7059efef84dd6a9faa3',99992147);
INSERT INTO "postings" VALUES(1,'token',-99992147);
INSERT INTO "postings" VALUES(2,'credit:acct_4293b7059efef84dd6a9faa3',1097212);
INSERT INTO "postings" VALUES(2,'rewards',-1097212);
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
CREATE TABLE shares (
	team TEXT NOT NULL, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	source TEXT NOT NULL, 
	ref TEXT, 
	PRIMARY KEY (team, name), 
	FOREIGN KEY(team) REFERENCES accounts (id)
);
CREATE TABLE token_dues (
	"key" TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	label TEXT NOT NULL, 
	address TEXT NOT NULL, 
	units TEXT NOT NULL, 
	moment BIGINT NOT NULL, 
	block BIGINT, 
	late BOOLEAN NOT NULL, 
	amount BIGINT, 
	account TEXT, 
	stands BOOLEAN NOT NULL, 
	credited BOOLEAN NOT NULL, 
	reversals BIGINT NOT NULL, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(account) REFERENCES accounts (id)
);
INSERT INTO "token_dues" VALUES('token:0x178dc6a218083ccd05aba0df543eaf78703b6b6c058be5e6b335ce3fe0900e3d:0x2dc1db64270f87939226f2c43e5c89d0044d00fe:5000000000000000000000:1','token','5000 TALOS in 0x178dc6a2…','0x2dc1db64270f87939226f2c43e5c89d0044d00fe','5000000000000000000000',1798416010,27,0,99992147,'acct_4293b7059efef84dd6a9faa3',1,1,0);
INSERT INTO "token_dues" VALUES('reward:0x2dc1db64270f87939226f2c43e5c89d0044d00fe:20815','reward','99988.425925925925925925 TALOS staked on 2026-12-28','0x2dc1db64270f87939226f2c43e5c89d0044d00fe','54788178589548452562',1798502400,NULL,0,1097212,'acct_4293b7059efef84dd6a9faa3',1,1,0);
CREATE TABLE token_events (
	block BIGINT NOT NULL, 
	position BIGINT NOT NULL, 
	"transaction" TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	contract TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	address TEXT NOT NULL, 
	units TEXT NOT NULL, 
	serial BIGINT, 
	stake BIGINT, 
	until BIGINT, 
	PRIMARY KEY (block, position)
);
INSERT INTO "token_events" VALUES(1,2,'0x0df3220afbeb2d85e48bdbe5fc52862f68a0bfe9ae011b0a8249bb21bb50ebfb',1798329601,'0x8f7a45ebde059392e46a46dcc14ab24681a961ea','minted','0x1111111111111111111111111111111111111111','1000000000000000000000000000',NULL,NULL,NULL);
INSERT INTO "token_events" VALUES(26,0,'0x47dcab7c30f5a9ac206651bd3f6fc7107ee60bd82e5c51bb6bf4600073c9b6f5',1798416009,'0x8f7a45ebde059392e46a46dcc14ab24681a961ea','burned','0x4694982f598215b159578fe0adb6011011b4042b','9968012378331760642637',NULL,NULL,NULL);
INSERT INTO "token_events" VALUES(27,1,'0x178dc6a218083ccd05aba0df543eaf78703b6b6c058be5e6b335ce3fe0900e3d',1798416010,'0x15452ec016c4dc8c549e7fe6ff4b26324ea8b7a4','paid','0x2dc1db64270f87939226f2c43e5c89d0044d00fe','5000000000000000000000',1,NULL,NULL);
INSERT INTO "token_events" VALUES(28,1,'0xc3efa699be45894e01794e0e01808bcf6fb87d38d5c0095643d10a6a87355cbf',1798416011,'0x39c2540cc64c8562269200ee459dc2853aab9d87','staked','0x2dc1db64270f87939226f2c43e5c89d0044d00fe','100000000000000000000000',1,1,NULL);
INSERT INTO "token_events" VALUES(29,1,'0xace9108ae57d5ec21c86389be77e3ea00d4c83ed12ce742cc984c6a6da884c86',1798416012,'0x39c2540cc64c8562269200ee459dc2853aab9d87','staked','0x2dc1db64270f87939226f2c43e5c89d0044d00fe','100000000000000000000000',2,2,NULL);
INSERT INTO "token_events" VALUES(30,0,'0x9445426f83d3a21e45c9f107e50157e006fa895781fa870138a63427f9017d2c',1798416013,'0x39c2540cc64c8562269200ee459dc2853aab9d87','withdrawn','0x2dc1db64270f87939226f2c43e5c89d0044d00fe','90000000000000000000000',3,1,1798416013);
INSERT INTO "token_events" VALUES(30,1,'0x9445426f83d3a21e45c9f107e50157e006fa895781fa870138a63427f9017d2c',1798416013,'0x8f7a45ebde059392e46a46dcc14ab24681a961ea','burned','0x39c2540cc64c8562269200ee459dc2853aab9d87','10000000000000000000000',NULL,NULL,NULL);
CREATE TABLE token_links (
	address TEXT NOT NULL, 
	account TEXT NOT NULL, 
	nonce TEXT NOT NULL, 
	PRIMARY KEY (address), 
	FOREIGN KEY(account) REFERENCES accounts (id)
);
INSERT INTO "token_links" VALUES('0x2dc1db64270f87939226f2c43e5c89d0044d00fe','acct_4293b7059efef84dd6a9faa3','1798277584-55afedf08081cb9490e073a9260757c4fb4203f5eecddd40ca1ac3533b72c776');
CREATE TABLE token_marks (
	block BIGINT NOT NULL, 
	hash TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	PRIMARY KEY (block)
);
INSERT INTO "token_marks" VALUES(17,'0x49576598b18914acd3a9ee5f43aa46166287dd2449a17ccdc48b775ebd62ca38',1798416000);
INSERT INTO "token_marks" VALUES(20,'0xbb8f27727d6f09714374bede1671eaf91705d8a266089b29469f34ed6e153f41',1798416003);
INSERT INTO "token_marks" VALUES(21,'0x678c67ab7a4a909d35464fa1ddaeac152ecb2a1be7588cebfc8f8c0d27997450',1798416004);
INSERT INTO "token_marks" VALUES(22,'0x4a4656fa1f442c8139770f5b0aa9c534655de84c106e6b9018fc7aef6bdb9b2c',1798416005);
INSERT INTO "token_marks" VALUES(33,'0xc00a619c0c5caa98531722c9e0755626034aefecfe5152a3a683f3a72efb8877',1798502401);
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
CREATE TABLE workload_logs (
	workload TEXT NOT NULL, 
	"end" BIGINT NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY (workload, "end"), 
	FOREIGN KEY(workload) REFERENCES workloads (id)
);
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
CREATE INDEX ix_buy_backs_state ON buy_backs (state);
CREATE INDEX ix_token_events_kind ON token_events (kind, block, position);
CREATE INDEX ix_token_events_serial ON token_events (contract, serial);
CREATE INDEX ix_token_dues_address ON token_dues (address);
CREATE INDEX ix_token_dues_open ON token_dues (stands, credited);
CREATE INDEX ix_token_links_account ON token_links (account);
COMMIT;
