//! Reading the configuration, at the start and whenever its files have changed. All of it blocks.

use agent_locus::Builder;
use agent_locus::settings::Settings;

use super::access::Access;
use super::files::Snapshot;
use super::generation::Generation;
use crate::Error;
use crate::observe::Observer;

pub(super) type Load =
    Box<dyn Fn() -> Result<(Builder, Settings), agent_locus::Error> + Send + Sync>;

pub(super) struct Loader {
    load: Load,
    access: Access,
    observer: Observer,
    /// The files of the configuration in force.
    in_force: Snapshot,
    /// The files at the last attempt. If it failed, these include the ones that only it named.
    attempted: Snapshot,
    /// A change that has been seen once, and may not be complete.
    unsettled: Option<Snapshot>,
}

impl Loader {
    pub(super) fn new(load: Load, access: Access, observer: Observer) -> Self {
        let (in_force, attempted) = Default::default();
        Self { load, access, observer, in_force, attempted, unsettled: None }
    }

    /// Loads again if the files have changed, and have then stayed the same since the last poll.
    pub(super) fn poll(&mut self, current: &Generation) -> Option<Result<Generation, Error>> {
        let now = self.attempted.retake();
        let unsettled = self.unsettled.take();
        if now == self.attempted {
            return None;
        }
        if unsettled.as_ref() != Some(&now) {
            self.unsettled = Some(now);
            return None;
        }
        self.attempted = now;
        Some(self.in_force.check_can_be_read_again().and_then(|()| self.load(Some(current))))
    }

    pub(super) fn load(&mut self, previous: Option<&Generation>) -> Result<Generation, Error> {
        let (builder, settings) = (self.load)()?;
        let mut paths = settings.files();
        paths.extend(self.access.token_file().map(Into::into));
        // Before the files are used, so that a change from here on is seen by the next poll.
        self.attempted.add(&paths);
        self.attempted.keep_only(&[paths.clone(), self.in_force.paths()].concat());
        let mut files = self.attempted.clone();
        files.keep_only(&paths);
        files.check_none_emptied(&self.in_force)?;

        let next = Generation::build(builder, settings, &self.access, &self.observer, previous)?;
        if previous.is_some() && files.retake() != files {
            return Err(Error::Config("a file changed while it was being read".into()));
        }
        self.attempted = files.clone();
        self.in_force = files;
        Ok(next)
    }
}
