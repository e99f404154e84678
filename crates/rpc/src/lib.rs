//! Calls to Hadoop's services, and the one runtime on which all of a process's networking runs.

mod service;

use std::sync::LazyLock;

use hadoop_native::config::Configuration;
use hadoop_native::security::user::User;
use mapmill_job::Settings;
use tokio::runtime::{Builder, Handle, Runtime};

pub use hadoop_native::security::user::{Credentials, Token};
pub use service::{CallError, Protocol, Service};

/// Keeps hadoop-native and hdfs-native from reading the site files again, which they do without variables or includes.
pub const NO_DIRECTORY: &str = "/dev/null";

/// The property that says, inside a container, whose job it is. The process may belong to the NodeManager's user.
pub const USER_PROPERTY: &str = "mapreduce.job.user.name";

/// The runtime. A job that needs no cluster never starts it.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
        let runtime =
            Builder::new_multi_thread().worker_threads(threads).thread_name("mapmill network").enable_all().build();
        runtime.expect("the system can start a few threads")
    });
    RUNTIME.handle()
}

/// Waits for a future. Unlike tokio's own, this may be called by a program that is inside another runtime.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let _entered = runtime().enter();
    futures::executor::block_on(tokio::task::coop::unconstrained(future))
}

/// The settings, as the client libraries take them.
pub fn client_settings(settings: &Settings) -> impl Iterator<Item = (String, String)> {
    settings.given().map(|(name, value)| match name.starts_with("dfs.ha.namenodes.") {
        // hdfs-native would drop a NameNode whose id follows a space.
        true => (name.to_owned(), settings.list(name).collect::<Vec<_>>().join(",")),
        false => (name.to_owned(), value.trim().to_owned()),
    })
}

/// Whether the cluster demands Kerberos.
pub fn is_secured(settings: &Settings) -> bool {
    configuration(settings).security_enabled()
}

/// The user whom the cluster takes this process for.
pub fn user_name(settings: &Settings) -> String {
    settings.text(USER_PROPERTY).map(Into::into).unwrap_or_else(|| {
        let user = User::get_user_info(None, is_secured(settings));
        user.effective_user.or(user.real_user).unwrap_or_default()
    })
}

/// What a token for the server at this address is filed under, as in Hadoop's `SecurityUtil.buildTokenService`.
pub fn token_service(address: &str, settings: &Settings) -> String {
    configuration(settings).token_service(address)
}

/// The user to name in a connection, if not the process's own. With Kerberos, credentials decide.
pub fn claimed_user(settings: &Settings) -> Option<String> {
    settings.text(USER_PROPERTY).filter(|_| !is_secured(settings)).map(Into::into)
}

/// The message of an exception that a server has thrown.
pub fn without_stack_trace(exception: &str) -> &str {
    exception.split("\n\tat ").next().unwrap_or_default().trim()
}

/// `host:port`, from an address that may lack its port.
pub fn with_port(address: &str, default: u16) -> String {
    let has_port = address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if has_port { address.into() } else { format!("{address}:{default}") }
}

fn configuration(settings: &Settings) -> Configuration {
    let configuration = Configuration::new(Some(NO_DIRECTORY.into()), Some(client_settings(settings).collect()));
    let configuration = configuration.expect("no file is read");
    if configuration.security_enabled() {
        // MIT Kerberos's destroy its locks, and it aborts the process if another thread then closes a connection.
        mapmill_platform::skip_library_destructors();
    }
    configuration
}
