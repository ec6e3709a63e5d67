//! A flag for each of the library's settings.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, iter};

use agent_locus::settings::{Form, Setting, Settings};
use agent_locus::{Builder, Locus, Skills};
use anyhow::Result;
use clap::builder::OsStringValueParser;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};
use etcetera::{BaseStrategy, HomeDirError};

use crate::output::terminal;

/// What the flags set.
#[derive(Clone, Default)]
pub(crate) struct Setup(Settings);

impl Setup {
    pub(super) fn add_flags(command: Command) -> Command {
        let single = Setting::ALL.iter().filter(|setting| !setting.form.is_list());
        add_list_flags(command.args(single.map(|setting| flag(setting).global(true))))
    }

    pub(super) fn from_matches(matches: &ArgMatches) -> Self {
        let mut settings = Settings::default();
        for setting in Setting::ALL {
            let name = setting.flag;
            let mut values = Vec::new();
            for level in iter::successors(Some(matches), |level| Some(level.subcommand()?.1)) {
                values.extend(level.get_many::<OsString>(name).into_iter().flatten().cloned());
                // A global flag has the same value at every level.
                if !setting.form.is_list() {
                    break;
                }
            }
            if !values.is_empty() {
                settings.set(setting, &format!("--{name}"), values);
            }
        }
        Self(settings)
    }

    /// Lets `variable` stand in for the setting's own, where neither that nor the flag is given.
    pub(crate) fn with_alias(&self, key: &str, variable: &str) -> Self {
        let read = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        let mut settings = self.0.clone();
        if let Some(setting) = Setting::named(key)
            && !settings.contains(key)
            && read(setting.variable).is_none()
            && let Some(value) = read(variable)
        {
            settings.set(setting, variable, vec![value.to_string_lossy().trim().into()]);
        }
        Self(settings)
    }

    /// These flags, with `file` as the only configuration file.
    pub(crate) fn with_file(&self, file: &str) -> Self {
        let mut settings = self.0.clone();
        if let Some(setting) = Setting::named("config") {
            settings.set(setting, "the target", vec![file.into()]);
        }
        Self(settings)
    }

    /// The flags, over the variables and the file.
    pub(crate) fn settings(&self) -> Result<Settings, agent_locus::Error> {
        self.0.clone().over_environment(|name| env::var_os(name))
    }

    pub(crate) fn builder(&self) -> Result<Builder> {
        let settings = self.settings()?;
        Ok(defaults_beneath(&settings).settings(settings)?)
    }

    /// Whether the user named a tenant. `--scope ''` names the default one.
    pub(crate) fn names_scope(&self, locus: &Locus) -> bool {
        self.0.contains("scope") || !locus.scope().name().is_empty()
    }

    /// The named tenant's skills, or else everyone's.
    pub(crate) fn skills<'a>(&self, locus: &'a Locus) -> Skills<'a> {
        if self.names_scope(locus) { locus.skills() } else { locus.skills().of_all_scopes() }
    }
}

/// The command's one default of its own is a store in the user's state folder.
pub(crate) fn defaults_beneath(settings: &Settings) -> Builder {
    let mut builder = Locus::builder();
    match default_store() {
        Ok(folder) => builder = builder.store(folder),
        Err(_) if ["store", "seed", "no_store"].iter().any(|key| settings.contains(key)) => {}
        Err(error) => terminal::warning(format_args!("{error}; name a store with --store")),
    }
    builder
}

/// These are not `global`, because clap would keep only the values from one side of the subcommand.
fn add_list_flags(command: Command) -> Command {
    let lists = Setting::ALL.iter().filter(|setting| setting.form.is_list());
    command.args(lists.map(flag)).mut_subcommands(add_list_flags)
}

/// The library reads the value. If clap did, it would quote a bad one with its password.
fn flag(setting: &Setting) -> Arg {
    let flag = Arg::new(setting.flag)
        .long(setting.flag)
        .value_parser(OsStringValueParser::new())
        .help(format!("{} [env: {}]", setting.help, setting.variable))
        .help_heading("Settings")
        .display_order(Setting::ALL.iter().take_while(|it| it.key != setting.key).count());
    match setting.form {
        Form::Switch => flag
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        Form::Number => flag.value_name("NUMBER"),
        Form::Size => flag.value_name("SIZE"),
        Form::Duration => flag.value_name("DURATION"),
        Form::Text(name) => flag.value_name(name),
        Form::Path(name) => flag.value_name(name).value_hint(ValueHint::AnyPath),
        Form::List(name) => flag.value_name(name).action(ArgAction::Append).value_delimiter(','),
        Form::UrlList(name) => flag.value_name(name).action(ArgAction::Append),
    }
}

fn default_store() -> Result<PathBuf, HomeDirError> {
    let folders = etcetera::choose_base_strategy()?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("agent-locus"))
}
