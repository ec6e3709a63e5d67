//! The paths that other parts of the server answer. They are here to be described.

use super::operation::{Access, Dialect, Methods, Operation, Parameter, Reply};

pub(super) const ROUTE: Operation = Operation {
    methods: Methods::Named(&["get", "post", "put", "patch", "delete"]),
    dialect: Dialect::Foreign,
    parameters: &[Parameter::required::<String>(
        "route",
        "`TARGET[,FILTER=VALUE]...`. Any further path, and the query string, go to the agent",
    )],
    ..Operation::new("/agents/{route}", "call", "Call an agent, in its own protocol")
};

pub(super) const MCP: Operation = Operation {
    methods: Methods::Named(&["post"]),
    dialect: Dialect::Foreign,
    ..Operation::new("/mcp", "mcp", "The tools of `locus mcp`, over MCP's streamable HTTP")
};

pub(super) const HEALTH: Operation = Operation {
    access: Access::Anyone,
    replies: &[Reply::text("text/plain", "It is running")],
    ..Operation::new("/healthz", "health", "The liveness probe")
};

pub(super) const READINESS: Operation = Operation {
    access: Access::Anyone,
    replies: &[Reply::text("text/plain", "It takes requests")],
    ..Operation::new("/readyz", "readiness", "The readiness probe")
};

pub(super) const METRICS: Operation = Operation {
    replies: &[Reply::text("application/openmetrics-text", "The metrics of every scope")],
    ..Operation::new("/metrics", "metrics", "Prometheus metrics, for the operator's token")
};
