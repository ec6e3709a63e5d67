//! Exit codes.

/// How a command, or one of its targets, ended. A command ends with the greatest of its targets'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    #[default]
    Success = 0,
    /// There is definitely nothing.
    NoMatch = 1,
    /// Bad usage, or a failure that may be hiding a match.
    Failure = 2,
}

impl Status {
    pub(crate) fn matched(has_match: bool) -> Self {
        if has_match { Self::Success } else { Self::NoMatch }
    }
}
