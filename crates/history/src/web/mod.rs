//! A read-only web server over an [`Archive`].

mod charts;
mod pages;
mod rest;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use mapmill_job::JobId;
use tokio::net::TcpListener;

pub use self::pages::report;
use self::pages::{JobQuery, ListQuery};
use crate::{Archive, Job};

/// Decides who is answered, from a caller's address and headers. An error says why not.
pub type Gate = dyn Fn(IpAddr, &HeaderMap) -> Result<(), &'static str> + Send + Sync;

/// What a server shows, and to whom.
pub struct Site {
    /// The jobs.
    pub archive: Box<dyn Archive>,
    /// The one job that it shows, at its root. Without one, it lists all.
    pub only: Option<JobId>,
    /// Who may see them.
    pub gate: Box<Gate>,
}

/// Why there is no page.
struct Refusal(StatusCode, String);

impl From<mapmill_job::Error> for Refusal {
    fn from(error: mapmill_job::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

fn not_found(what: &str) -> Refusal {
    Refusal(StatusCode::NOT_FOUND, format!("{what} is not found"))
}

impl Site {
    /// Answers for ever.
    pub async fn serve(self, listener: TcpListener) -> std::io::Result<()> {
        let site = Arc::new(self);
        let router = Router::new()
            .route("/", get(root))
            .route("/jobs/{id}", get(job_page))
            .route("/ws/v1/history", get(rest::answer))
            .route("/ws/v1/history/{*path}", get(rest::answer))
            .layer(middleware::from_fn_with_state(Arc::clone(&site), guard));
        axum::serve(listener, router.with_state(site).into_make_service_with_connect_info::<SocketAddr>()).await
    }

    fn job(&self, id: &str) -> Result<Job, Refusal> {
        let found = JobId::parse(id).map(|id| self.archive.open(id)).transpose()?;
        found.flatten().ok_or_else(|| not_found(id))
    }
}

/// A gate for a server that is known by these names. A page elsewhere can point a name of its own at this machine, but
/// it cannot then send another in `Host`, and an address there is no such name.
pub fn by_host_header(names: Vec<String>) -> Box<Gate> {
    Box::new(move |_, headers| {
        let authority =
            headers.get(header::HOST).and_then(|it| axum::http::uri::Authority::try_from(it.as_bytes()).ok());
        let host = authority.as_ref().map_or("", |it| it.host().trim_matches(['[', ']']));
        let is_known = host.parse::<IpAddr>().is_ok() || names.iter().any(|name| name.eq_ignore_ascii_case(host));
        if is_known { Ok(()) } else { Err("this server does not go by that name") }
    })
}

async fn guard(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match (site.gate)(peer.ip().to_canonical(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(why) => Refusal(StatusCode::FORBIDDEN, why.into()).into_response(),
    };
    let headers = [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Reading a history blocks.
async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let failed = |_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, "mapmill could not make this page".into());
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

async fn root(
    State(site): State<Arc<Site>>,
    Query(list): Query<ListQuery>,
    Query(job): Query<JobQuery>,
) -> Result<Html<String>, Refusal> {
    let page = move || match site.only {
        Some(id) => pages::job(&site.job(&id.to_string())?, &job, None),
        None => Ok(pages::list(site.archive.list()?, &list)),
    };
    off_the_runtime(page).await.map(Html)
}

async fn job_page(
    State(site): State<Arc<Site>>,
    Path(id): Path<String>,
    Query(query): Query<JobQuery>,
) -> Result<Html<String>, Refusal> {
    off_the_runtime(move || pages::job(&site.job(&id)?, &query, Some("../"))).await.map(Html)
}
