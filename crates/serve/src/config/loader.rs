//! Reading the configuration, at the start and whenever its files have changed. All of it blocks.

use agent_locus::settings::Settings;
use agent_locus::{Builder, printable};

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
    in_force: Source,
    /// The files at the last attempt. If it failed, these include the ones that only it named.
    attempted: Snapshot,
    /// A change that has been seen once, and may not be complete.
    unsettled: Option<Snapshot>,
}

/// What a configuration is made from.
#[derive(Default)]
struct Source {
    settings: Settings,
    faults: Vec<String>,
    files: Snapshot,
}

/// What has come of a change to the files.
pub(super) enum Reload {
    Replacement(Generation),
    /// It was to a comment, or to one of the other keys that clients keep in their files.
    NoEffect,
}

impl Loader {
    pub(super) fn new(load: Load, access: Access, observer: Observer) -> Self {
        let (in_force, attempted) = Default::default();
        Self { load, access, observer, in_force, attempted, unsettled: None }
    }

    pub(super) fn first(&mut self) -> Result<Generation, Error> {
        let (builder, source) = self.read()?;
        let first = self.build(builder, &source, None)?;
        self.accept(source);
        Ok(first)
    }

    /// Loads again if the files have changed, and have then stayed the same since the last poll.
    pub(super) fn poll(&mut self, current: &Generation) -> Option<Result<Reload, Error>> {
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
        Some(self.reload(current))
    }

    fn reload(&mut self, current: &Generation) -> Result<Reload, Error> {
        self.in_force.files.check_can_be_read_again()?;
        let (builder, source) = self.read()?;
        source.files.check_none_emptied(&self.in_force.files)?;
        // At the start, such a fault spoils only its own agent. Now it could take a working one down.
        if let Some(fault) = source.faults.iter().find(|it| !self.in_force.faults.contains(it)) {
            return Err(Error::Config(printable(fault).into()));
        }
        let reload = if source.has_same_effect(&self.in_force) {
            Reload::NoEffect
        } else {
            Reload::Replacement(self.build(builder, &source, Some(current))?)
        };
        if source.files.retake() != source.files {
            return Err(Error::Config("a file changed while it was being read".into()));
        }
        self.accept(source);
        Ok(reload)
    }

    fn read(&mut self) -> Result<(Builder, Source), Error> {
        let (builder, settings) = (self.load)()?;
        let mut paths = settings.files();
        paths.extend(self.access.token_file().map(Into::into));
        // Before the files are used, so that a change from here on is seen by the next poll.
        self.attempted.add(&paths);
        self.attempted.keep_only(&[paths.clone(), self.in_force.files.paths()].concat());
        let mut files = self.attempted.clone();
        files.keep_only(&paths);
        Ok((builder, Source { faults: settings.faults(), settings, files }))
    }

    fn build(
        &self,
        builder: Builder,
        source: &Source,
        previous: Option<&Generation>,
    ) -> Result<Generation, Error> {
        Generation::build(builder, source.settings.clone(), &self.access, &self.observer, previous)
    }

    fn accept(&mut self, source: Source) {
        self.attempted = source.files.clone();
        self.in_force = source;
    }
}

impl Source {
    fn has_same_effect(&self, other: &Self) -> bool {
        let named_files = |source: &Self| source.files.without(source.settings.path());
        self.settings.has_same_values(&other.settings) && named_files(self) == named_files(other)
    }
}
