//! A batch on several machines: clones of one repository, around a real NATS server on loopback.

mod support;

use std::{
    fs,
    net::{TcpListener, TcpStream},
};

use data_encoding::BASE64URL_NOPAD;
use nix::sys::signal::Signal;
use nkeys::KeyPair;
use serde_json::{Value, json};
use support::*;

struct Farm {
    sandbox: Sandbox,
    port: u16,
    broker: Option<Lead>,
}

impl Farm {
    fn new(rules: &str, tickets: usize) -> Self {
        let sandbox = Sandbox::new(rules);
        sandbox.tickets(tickets);
        for tool in &["nats-server", "openssl"] {
            sandbox.link(tool);
        }
        sandbox.config("[checks]\ntest = 'true'\n[queue]\nclaim_timeout = '2s'");
        sandbox.git("init -q --bare -b main ../origin");
        sandbox.git("remote add origin ../origin");
        sandbox.git("push -q origin main");
        for clone in &["one", "two"] {
            sandbox.git(&format!("clone -q ../origin ../{clone}"));
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { sandbox, port, broker: None }
    }

    fn start_broker(&mut self, settings: &str) {
        self.stop_broker();
        let port = self.port;
        self.sandbox.write(
            "nats.conf",
            &format!("listen: 127.0.0.1:{port}\njetstream {{ store_dir: '../store' }}\n{settings}"),
        );
        self.broker = Some(Lead::start(self.sandbox.command("nats-server", "-c ../nats.conf")));
        until("the broker", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    }

    fn stop_broker(&mut self) {
        self.broker.take().iter_mut().for_each(Lead::kill);
    }

    fn flag(&self) -> String {
        format!("--queue nats://127.0.0.1:{}/app", self.port)
    }

    fn serve(&self, clone: &str) -> Lead {
        self.sandbox.start(&format!(
            "-C ../{clone} --config ../repo/spar.toml serve --teams 1 {}",
            self.flag()
        ))
    }

    fn batch(&self, flags: &str) -> String {
        format!("batch ../tickets --gates diff {} {flags}", self.flag())
    }

    /// Starts the batch with its outcomes going to a file.
    fn start_batch(&self) -> Lead {
        let mut command = self.sandbox.spar_command(&self.batch("--json"));
        command.stdout(fs::File::create(self.sandbox.folder.join("outcomes")).unwrap());
        Lead::adopt(command.stderr(std::process::Stdio::null()).spawn().unwrap())
    }

    fn outcomes(&self) -> Vec<Value> {
        self.sandbox
            .read("outcomes")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    fn finish(mut self, machines: impl IntoIterator<Item = Lead>) {
        for mut machine in machines {
            machine.signal(Signal::SIGTERM);
            assert_eq!(machine.wait(), 130);
        }
        self.stop_broker();
        until("every process to end", || self.sandbox.processes().is_empty());
    }
}

#[test]
#[ignore = "needs nats-server"]
fn a_dead_machine_s_run_is_taken_over_and_a_broker_s_restart_loses_nothing() {
    let mut farm = Farm::new(
        r#"review*) case $ticket in
             t0) once t0 && hang ;;
             t2) touch "$FOLDER/reached"; until [ -e "$FOLDER/go" ]; do sleep 0.02; done ;;
           esac ;;"#,
        4,
    );
    farm.start_broker("");
    // The machines have to fetch this base.
    farm.sandbox.commit("later.txt", "");
    assert_has(farm.sandbox.spar(&farm.batch("")).expect(2).stderr, "is on no branch of origin");
    farm.sandbox.git("push -q origin main");
    let mut one = farm.serve("one");
    let mut batch = farm.start_batch();
    until("a hang", || !farm.sandbox.read("hanging").is_empty());
    let two = farm.serve("two");
    until("the third ticket", || farm.sandbox.folder.join("reached").exists());
    one.kill();
    farm.start_broker("");
    farm.sandbox.write("go", "");
    assert_eq!(batch.wait(), 0);

    let outcomes = farm.outcomes();
    assert_eq!(
        fields(&outcomes, "ticket result"),
        ["t0 success", "t1 success", "t2 success", "t3 success"]
    );
    for outcome in &outcomes {
        assert_eq!(farm.sandbox.files_on(outcome), ["1.txt", "README.md", "later.txt"]);
        let remote = farm.sandbox.mail(&format!("{} {}", farm.flag(), text(&outcome["run"])));
        let local = farm.sandbox.mail(&format!("-C ../two {}", text(&outcome["run"])));
        assert_eq!(fields(&remote, "seq id message/type"), fields(&local, "seq id message/type"));
    }
    assert_eq!(
        farm.sandbox.mail(&format!("{} --type review.findings --last 3", farm.flag())).len(),
        3
    );
    assert_eq!(fields(&farm.sandbox.lines(&farm.batch(""), 0), "run"), fields(&outcomes, "run"));
    assert_eq!(farm.sandbox.calls("end").len(), 4 * 2 + 1);
    farm.finish([two]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_long_run_keeps_its_claim_and_fresh_runs_it_again() {
    let mut farm = Farm::new("task*) once && sleep 7 ;;", 1);
    farm.start_broker("");
    let machines = [farm.serve("one"), farm.serve("two")];
    let first = farm.sandbox.lines(&farm.batch(""), 0);
    assert_eq!(farm.sandbox.turns().len(), 2);
    assert_ne!(farm.sandbox.lines(&farm.batch("--fresh"), 0)[0]["run"], first[0]["run"]);
    farm.finish(machines);
}

#[test]
#[ignore = "needs nats-server"]
fn another_hidden_check_is_run_on_the_work_that_is_there() {
    let mut farm = Farm::new("", 0);
    farm.start_broker("");
    let one = farm.serve("one");
    for (verify, code) in [("true", 0), ("false", 1)] {
        farm.sandbox.write("t.jsonl", &json!({"text": "Add it", "verify": verify}).to_string());
        let outcomes =
            farm.sandbox.lines(&format!("batch ../t.jsonl --gates diff {}", farm.flag()), code);
        assert_eq!(fields(&outcomes, "verified"), [verify]);
    }
    assert_eq!(farm.sandbox.turns().len(), 2);
    farm.finish([one]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_machine_that_wakes_after_its_run_was_taken_over_does_not_count_again() {
    let mut farm = Farm::new(r#"review*) once && { touch "$FOLDER/reached"; sleep 1; } ;;"#, 1);
    farm.start_broker("");
    let one = farm.serve("one");
    let mut batch = farm.start_batch();
    until("the review", || farm.sandbox.folder.join("reached").exists());
    one.signal(Signal::SIGSTOP);
    let two = farm.serve("two");
    assert_eq!(batch.wait(), 0);
    one.signal(Signal::SIGCONT);
    until("the first to end", || farm.sandbox.json("-C ../one status", 0)[0]["state"] != "running");
    assert_eq!(
        fields(&farm.sandbox.lines(&farm.batch(""), 0), "run"),
        fields(&farm.outcomes(), "run")
    );
    farm.finish([one, two]);
}

#[test]
#[ignore = "needs nats-server"]
fn an_interrupt_or_the_cost_cap_takes_back_the_runs_that_have_not_begun() {
    let mut farm = Farm::new(
        r#"task*) echo '{"type": "usage", "cost_usd": 1}'; until [ -e "$FOLDER/go-$ticket" ]; do sleep 0.02; done ;;"#,
        4,
    );
    farm.start_broker("");
    let one = farm.serve("one");
    let mut batch = farm.start_batch();
    until("the first turn", || !farm.sandbox.turns().is_empty());

    batch.signal(Signal::SIGINT);
    assert_eq!(batch.wait(), 130);
    farm.sandbox.write("go-t0", "");
    until("the first run", || farm.sandbox.git("-C ../origin branch").contains("spar/t0"));
    // An item that was still there would hang this.
    let outcomes = farm.sandbox.lines(&farm.batch("--cost-usd 1"), 1);
    assert_eq!(
        fields(&outcomes, "result"),
        ["interrupted", "interrupted", "interrupted", "success"]
    );
    farm.finish([one]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_batch_says_why_it_waits_and_a_stopped_run_is_not_taken_up_again() {
    let mut farm = Farm::new("task*) once && hang ;;", 1);
    farm.start_broker("");
    let mut command = farm.sandbox.spar_command(&farm.batch(""));
    command.stderr(fs::File::create(farm.sandbox.folder.join("said")).unwrap());
    let mut batch = Lead::adopt(command.stdout(std::process::Stdio::null()).spawn().unwrap());
    until("a word of the wait", || farm.sandbox.read("said").contains("No machine is serving"));
    farm.stop_broker();
    until("a word of the outage", || farm.sandbox.read("said").contains("does not answer"));
    farm.start_broker("");
    let one = farm.serve("one");
    until("the first turn", || !farm.sandbox.read("hanging").is_empty());

    farm.sandbox.spar("-C ../one stop t0").expect(0);
    assert_eq!((batch.wait(), farm.sandbox.turns().len()), (1, 1));
    assert_eq!(fields(&farm.sandbox.lines(&farm.batch(""), 0), "result"), ["success"]);
    farm.finish([one]);
}

/// A token of NATS's decentralised authentication.
fn jwt(issuer: &KeyPair, subject: &KeyPair, nats: Value) -> String {
    let claims =
        json!({"iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": nats});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let body = parts.map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
    format!("{body}.{}", BASE64URL_NOPAD.encode(&issuer.sign(body.as_bytes()).unwrap()))
}

#[test]
#[ignore = "needs nats-server"]
fn passwords_tokens_credentials_and_tls_let_in_only_those_who_have_them() {
    let mut farm = Farm::new("", 0);
    let tail = |farm: &Farm, login: &str, code| {
        let output = farm
            .sandbox
            .spar(&format!("tail --queue nats://{login}127.0.0.1:{}", farm.port))
            .expect(code);
        assert!(!output.stderr.contains("hunter"), "{}", output.stderr);
    };
    tail(&farm, "spar:hunter2@", 3);
    farm.start_broker("authorization { user: spar, password: 'hunter/2' }");
    for (login, code) in &[("", 3), ("spar:hunter3@", 3), ("spar:hunter%2F2@", 0)] {
        tail(&farm, login, *code);
    }
    farm.start_broker("authorization { token: hunter2 }");
    farm.sandbox.env.push(("NATS_TOKEN".into(), "hunter2".into()));
    tail(&farm, "", 0);
    farm.sandbox.env.pop();

    let operator = KeyPair::new_operator();
    let system = KeyPair::new_account();
    let account = KeyPair::new_account();
    let user = KeyPair::new_user();
    let unlimited = |names: &str| Value::from_iter(names.split(' ').map(|name| (name, -1)));
    let limits = unlimited("subs data payload conn mem_storage disk_storage streams consumer");
    farm.start_broker(&format!(
        "operator: {}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{ {1}: {}, {}: {} }}",
        jwt(&operator, &operator, json!({"type": "operator", "version": 2})),
        system.public_key(),
        jwt(&operator, &system, json!({"type": "account", "version": 2})),
        account.public_key(),
        jwt(&operator, &account, json!({"type": "account", "version": 2, "limits": limits})),
    ));
    let token = jwt(
        &account,
        &user,
        json!({"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1}),
    );
    let block = |name: &str, text: &str| {
        format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n")
    };
    farm.sandbox.write(
        "user.creds",
        &(block("NATS USER JWT", &token) + &block("USER NKEY SEED", &user.seed().unwrap())),
    );
    tail(&farm, "", 3);
    farm.sandbox.config("[queue]\ncredentials = '../user.creds'");
    tail(&farm, "", 0);

    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let leaf = "-CA ../ca.pem -CAkey ../ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [("ca", ""), ("leaf", leaf)] {
        let args =
            format!("{new} -subj /CN={name} -keyout ../{name}.key -out ../{name}.pem {more}");
        Sandbox::output(farm.sandbox.command("openssl", &args)).expect(0);
    }
    farm.start_broker(
        "tls { cert_file: '../leaf.pem', key_file: '../leaf.key', ca_file: '../ca.pem', verify: true }",
    );
    let own = "cert = '../leaf.pem'\nkey = '../leaf.key'\n";
    for (settings, code) in
        [(own.into(), 3), ("ca = '../ca.pem'".into(), 3), (format!("{own}ca = '../ca.pem'"), 0)]
    {
        farm.sandbox.config(&format!("[queue]\n{settings}"));
        tail(&farm, "", code);
    }
    farm.finish([]);
}

#[test]
#[ignore = "needs nats-server"]
fn an_account_that_wants_a_size_for_each_stream_is_given_one() {
    let mut farm = Farm::new("", 1);
    let account = |room| {
        format!(
            "accounts {{ A {{ users: [{{user: a}}], jetstream {{ max_bytes_required: true, max_file: {room} }} }} }}\nno_auth_user: a"
        )
    };
    farm.start_broker(&account("300MB"));
    assert_has(farm.sandbox.spar(&farm.batch("")).expect(3).stderr, "needs room for three streams");
    farm.start_broker(&account("1GB"));
    let machine = farm.serve("one");
    farm.sandbox.spar(&farm.batch("")).expect(0);
    farm.finish([machine]);
}

#[test]
#[ignore = "needs nats-server and bubblewrap"]
fn a_machine_confines_what_it_takes_and_serves_no_open_broker_elsewhere() {
    let mut farm = Farm::new("", 1);
    farm.start_broker("");
    // This address reaches the test's own broker, and is not loopback by name.
    let elsewhere = format!("serve --queue nats://0.0.0.0:{}/app", farm.port);
    assert_has(farm.sandbox.spar(&elsewhere).expect(2).stderr, "--allow-anonymous");
    let config = farm.sandbox.read("repo/spar.toml").replace("'off'", "'light'\nwrite = ['..']");
    farm.sandbox.write("repo/spar.toml", &config);
    let allowed = format!("{elsewhere} --allow-anonymous");
    assert_has(farm.sandbox.spar(&allowed).expect(2).stderr, "bubblewrap");
    farm.sandbox.link("bwrap");
    let machine = farm.sandbox.start(&format!("-C ../one --config ../repo/spar.toml {allowed}"));
    assert_eq!(farm.sandbox.lines(&farm.batch(""), 0)[0]["sandbox"], "all");
    farm.finish([machine]);
}
