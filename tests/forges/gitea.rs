//! A real Gitea on loopback, with three users.

use std::{
    collections::HashMap,
    fs,
    net::{TcpListener, TcpStream},
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::json;

use crate::{site::Site, support::*};

/// Gitea does not run as root.
const NOBODY: u32 = 65534;

pub struct Gitea {
    url: String,
    tokens: HashMap<&'static str, String>,
    projects: AtomicUsize,
    server: Lead,
    _folder: tempfile::TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let url = format!("http://127.0.0.1:{port}");
        let is_root = home.metadata().unwrap().uid() == 0;
        let settings = format!(
            "WORK_PATH = {}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nDISABLE_SSH = true\n\
             OFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 30000\n\
             [security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n",
            home.display()
        );
        fs::write(home.join("app.ini"), settings).unwrap();
        // A copy, since that user may not get into the checkout.
        fs::copy(which::which("gitea").expect("gitea on PATH"), home.join("gitea")).unwrap();
        for path in [home, &home.join("app.ini")].into_iter().filter(|_| is_root) {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let gitea = |args: &str| {
            let mut command = Command::new(home.join("gitea"));
            command.args(["--config", "app.ini"]).args(args.split(' ')).current_dir(home);
            command.env_clear().env("HOME", home).env("USER", "gitea").env("PATH", "/usr/bin:/bin");
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let run = |args: &str| Sandbox::output(gitea(args)).expect(0).stdout;
        run("migrate");
        let user = |name| {
            let password = uuid::Uuid::new_v4();
            let login =
                format!("--username {name} --email {name}@example.invalid --password {password}");
            let said = run(&format!(
                "admin user create {login} --must-change-password=false --access-token"
            ));
            let token = said.split_whitespace().find(|word| word.len() == 40).expect(&said);
            (name, token.to_owned())
        };
        let tokens = ["o", "writer", "stranger"].map(user).into();
        let server = Lead::start(gitea("web"));
        until("Gitea", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { url, tokens, projects: 0.into(), server, _folder: folder }
    }

    /// A new project, as `origin` of a new sandbox.
    pub fn site(&self) -> Site {
        let mut sandbox = Sandbox::new("");
        let name = format!("app{}", self.projects.fetch_add(1, Ordering::Relaxed));
        sandbox.env.push(("GITEA_TOKEN".into(), self.tokens["o"].clone()));
        let remote = self.url.replace("://", &format!("://o:{}@", self.tokens["o"]))
            + &format!("/o/{name}.git");
        let site = Site {
            sandbox,
            root: format!("{}/api/v1/repos/o/{name}", self.url),
            tokens: self.tokens.clone(),
            settings: format!("[forge]\nkind = 'gitea'\nurl = '{}'", self.url),
            github: None,
        };
        site.send("o", &format!("POST {}/api/v1/user/repos", self.url), json!({"name": name}));
        site.send("o", "PUT collaborators/writer", json!({"permission": "write"}));
        site.send("o", "POST labels", json!({"name": "ready", "color": "#00aa00"}));
        for args in [
            &format!("remote add origin {remote}"),
            "push -q origin main",
            &format!("clone -q {remote} ../other"),
        ] {
            site.git(args);
        }
        until("Gitea to notice the push", || site.get("")["empty"] == false);
        site
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.server.kill();
    }
}
