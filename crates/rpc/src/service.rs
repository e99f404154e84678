//! One of Hadoop's services, which may be a pair of servers of which one is active.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hadoop_native::HadoopError;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use hadoop_native::security::user::Token;
use mapmill_job::{Error, Settings};
use prost::Message;
use tokio::sync::Mutex;

const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// What a server says when another, or it later, would answer.
const PASSING_EXCEPTIONS: [&str; 4] =
    ["StandbyException", "ObserverRetryOnActiveException", "RetriableException", "NMNotYetReadyException"];

/// What a service speaks.
pub struct Protocol {
    /// What users call the server.
    pub server: &'static str,
    /// The name of the Java interface.
    pub name: &'static str,
    /// The kind of token that it accepts.
    pub token_kind: &'static str,
    /// The property that holds the server's Kerberos principal.
    pub principal_property: &'static str,
}

/// Why a call has no answer.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The server threw an exception.
    #[error("the {server} refused: {message}")]
    Refused {
        /// Which server.
        server: &'static str,
        /// The exception's class, without its package.
        class: String,
        /// Its message, without the stack trace.
        message: String,
    },
    /// No server answered in time.
    #[error("{0}")]
    Unreachable(String),
}

impl CallError {
    /// Whether the server threw an exception of this class.
    pub fn is(&self, simple_class: &str) -> bool {
        matches!(self, Self::Refused { class, .. } if class == simple_class)
    }

    /// Whether its message has these words.
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains(words))
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        Self::Cluster(error.to_string())
    }
}

/// A client that connects when it is first used, and again whenever it must.
pub struct Service {
    protocol: &'static Protocol,
    addresses: Vec<String>,
    configuration: Configuration,
    user: Option<String>,
    token: Option<Token>,
    /// What a token for all the servers is filed under, if not their addresses.
    shared_name: Option<String>,
    /// Which address to try, and the connection to it.
    link: Mutex<(usize, Option<Arc<RpcConnection<()>>>)>,
}

impl Service {
    /// A client of the servers at these `host:port` addresses, of which there must be at least one.
    pub fn new(protocol: &'static Protocol, addresses: Vec<String>, settings: &Settings) -> Self {
        let (configuration, user) = (crate::configuration(settings), crate::claimed_user(settings));
        Self { protocol, addresses, configuration, user, token: None, shared_name: None, link: Mutex::default() }
    }

    /// Also looks for a token under this name in the process's token file.
    pub fn known_as(self, shared_name: Option<String>) -> Self {
        Self { shared_name, ..self }
    }

    /// Proves who is calling with this token from now on.
    pub fn use_token(&mut self, token: Token) {
        if self.token.as_ref() != Some(&token) {
            (self.token, self.user, self.link.get_mut().1) = (Some(token), None, None);
        }
    }

    /// The servers' addresses.
    pub fn addresses(&self) -> &[String] {
        &self.addresses
    }

    /// Calls a method, trying each server at least once and for as long as `patience` allows. The call may arrive
    /// more than once.
    pub async fn call<T: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
        patience: Duration,
    ) -> Result<T, CallError> {
        let (request, started, server) =
            (request.encode_length_delimited_to_vec(), Instant::now(), self.protocol.server);
        let (mut tries, mut round_began) = (0, Duration::ZERO);
        loop {
            let (index, connection) = self.connect().await;
            let reply = async { connection?.call(method, &request).await.map_err(|error| error.into_error()) };
            let cause = match reply.await.and_then(|reply| Ok(T::decode_length_delimited(reply)?)) {
                Ok(reply) => return Ok(reply),
                Err(HadoopError::IOError(cause)) => cause.to_string(),
                Err(HadoopError::RPCError(class, message) | HadoopError::FatalRPCError(class, message)) => {
                    let class = class.rsplit(['.', '$']).next().unwrap_or_default().to_owned();
                    let message = crate::without_stack_trace(&message).to_owned();
                    if !PASSING_EXCEPTIONS.contains(&&*class) {
                        return Err(CallError::Refused { server, class, message });
                    }
                    message
                }
                Err(error @ (HadoopError::NoSASLMechanism | HadoopError::GSSAPIError(..))) => {
                    let cause = if let HadoopError::GSSAPIError(_, _, text) = error { text } else { error.to_string() };
                    let message =
                        format!("it demands Kerberos; if you have no valid ticket, run kinit ({})", cause.trim());
                    return Err(CallError::Refused { server, class: String::new(), message });
                }
                Err(other) => {
                    return Err(CallError::Refused { server, class: String::new(), message: other.to_string() });
                }
            };
            self.move_on_from(index).await;
            tries += 1;
            if tries % self.addresses.len() == 0 {
                // One call that hangs must not use up the time for the retry that it needs.
                if round_began >= patience {
                    let addresses = self.addresses.join(" or ");
                    return Err(CallError::Unreachable(format!("cannot reach the {server} at {addresses}: {cause}")));
                }
                tokio::time::sleep(RETRY_PAUSE).await;
                round_began = started.elapsed();
            }
        }
    }

    async fn connect(&self) -> (usize, Result<Arc<RpcConnection<()>>, HadoopError>) {
        let (index, cached) = &mut *self.link.lock().await;
        if let Some(connection) = cached.as_ref().filter(|connection| connection.is_alive()) {
            return (*index, Ok(Arc::clone(connection)));
        }
        let (address, configuration) = (&self.addresses[*index], &self.configuration);
        let principal = configuration.get(self.protocol.principal_property);
        let options = RpcConnectionSettings {
            protocol: self.protocol.name,
            token_kind: self.protocol.token_kind,
            token_service: &configuration.token_service(address),
            effective_user: self.user.clone(),
            auth: None,
            token_service_aliases: self.shared_name.as_slice(),
            token: self.token.clone(),
            server_principal: principal.map(|principal| KerberosServerPrincipal::Configured(principal.into())),
        };
        let connection = RpcConnection::connect(address, options, None, configuration, crate::runtime()).await;
        (*index, connection.map(|connection| Arc::clone(cached.insert(Arc::new(connection)))))
    }

    async fn move_on_from(&self, failed: usize) {
        let mut link = self.link.lock().await;
        if link.0 == failed {
            *link = ((failed + 1) % self.addresses.len(), None);
        }
    }
}
