//! Where a queue is, and logging in to it.

use std::{env, fmt, net::IpAddr, path::PathBuf};

use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::{
    error::{Error, Result},
    inputs::config::Config,
    macros::regex,
};

/// `nats://host:4222/name`, or `tls://`. It is shown without its password.
#[derive(Clone)]
pub struct Address {
    server: ServerAddr,
    pub name: String,
}

impl Address {
    /// Not `FromStr`, because clap would quote a bad address, password and all.
    pub fn parse(text: &str) -> Result<Self> {
        let wrong = |why: &dyn fmt::Display| {
            Error::usage(format!("--queue: {why}"))
                .hint("give an address such as nats://host:4222/name")
        };
        let server: ServerAddr = text.trim().parse().map_err(|error| wrong(&error))?;
        let url = server.clone().into_inner();
        if url.host_str().is_none_or(str::is_empty) || !["nats", "tls"].contains(&url.scheme()) {
            return Err(wrong(&"it needs a host, after nats:// or tls://"));
        }
        match url.path().trim_matches('/') {
            "" => Ok(Self { server, name: "default".into() }),
            name if regex!(r"^[\w-]{1,64}$").is_match(name) => {
                Ok(Self { server, name: name.into() })
            }
            _ => Err(wrong(&"a queue's name is up to 64 letters, digits, - and _")),
        }
    }

    /// Fails if the broker is on another machine, and lets in someone who has no login.
    pub async fn require_login(&self, config: &Config) -> Result<()> {
        let host = self.server.host().trim_matches(['[', ']']);
        if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()) {
            return Ok(());
        }
        // What a broker says of itself is not enough: it may let a guest in as one of its users.
        let url = self.server.clone().into_inner();
        let bare =
            format!("{}://{}:{}", url.scheme(), url.host_str().unwrap_or(host), self.server.port());
        if Self::options(config).connect(bare).await.is_err() {
            return Ok(());
        }
        Err(Error::usage(format!(
            "{self} asks for no login, so anyone who reaches it could run code on this machine"
        ))
        .hint("have the broker ask for one, or accept that with --allow-anonymous"))
    }

    /// With no login.
    fn options(config: &Config) -> ConnectOptions {
        let options = ConnectOptions::new().name("spar");
        match &config.queue.ca {
            Some(file) => options.add_root_certificates(config.path(file)).require_tls(true),
            None => options,
        }
    }

    pub(super) async fn connect(&self, config: &Config) -> Result<Client> {
        let files = &config.queue;
        let mut options = Self::options(config);
        let path = |set: &Option<PathBuf>| set.as_ref().map(|path| config.path(path));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match (self.server.username().map(decode), self.server.password().map(decode)) {
            (Some(user), Some(password)) => options.user_and_password(user, password),
            (Some(token), None) => options.token(token),
            _ => match ["NATS_USER", "NATS_PASSWORD", "NATS_TOKEN"].map(|name| env::var(name).ok())
            {
                [Some(user), Some(password), _] => options.user_and_password(user, password),
                [.., Some(token)] => options.token(token),
                _ => options,
            },
        };
        if let Some(file) = path(&files.credentials) {
            options = options.credentials_file(&file).await.map_err(|error| {
                Error::usage(format!("cannot use the credentials {}: {error}", file.display()))
                    .caused_by(error)
            })?;
        }
        options = match (path(&files.cert), path(&files.key)) {
            (Some(cert), Some(key)) => options.add_client_certificate(cert, key).require_tls(true),
            (None, None) => options,
            _ => return Err(Error::usage("[queue] needs both `cert` and `key`, or neither")),
        };
        options.connect(self.server.clone()).await.map_err(|error| {
            let failure = Error::failure(format!("cannot connect to {self}: {error}"));
            failure.hint(match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    "set `credentials` under [queue], or NATS_USER and NATS_PASSWORD, or NATS_TOKEN"
                }
                _ => {
                    "check that the server is running; for TLS, check `ca`, `cert` and `key` under \
                     [queue]"
                }
            })
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { server, name } = self;
        write!(f, "{}://{}:{}/{name}", server.scheme(), server.host(), server.port())
    }
}
