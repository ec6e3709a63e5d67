//! An [`Answer`] for people: a headline, a table, and what to do next.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;
use std::time::Duration;

use agent_locus::hint::Echo;
use agent_locus::{
    Agent, Allowance, Checkup, Discovery, Hit, Hits, Inspection, Problem, ProblemKind, Skill,
    Standing, Target, Tier, ToolHits, printable,
};

use super::answer::{Answer, Found, Raw, RawDocument};
use super::terminal::{self, BOLD, DIM, DOUBTFUL, GOOD, paint};
use super::{Table, words};

const PROBLEMS_SHOWN: usize = 8;
const INDENT: &str = "  ";

/// The parts of an answer, in the order in which they are printed.
struct Page {
    headline: String,
    agents: Table,
    problems: Vec<Problem>,
    remarks: Table,
}

pub(super) fn print(answer: &Answer) -> io::Result<()> {
    let mut page = match &answer.found {
        Found::Discovery(found) => discovery_page(found, answer.elapsed),
        Found::Skill(skill) => skill_page(skill, answer.elapsed),
        Found::Hits(found) => search_page(found, answer.elapsed),
        Found::Tools(found) => tools_page(found, answer.elapsed),
        Found::Checkup(checkup) => checkup_page(checkup, answer.elapsed),
        Found::Inspection { file, inspection } => inspection_page(file, inspection),
        Found::Rejected(_, problem) => {
            terminal::error(&problem.message);
            return Ok(());
        }
    };
    let agents = answer.found.agents();
    let mut documents = Vec::new();
    for RawDocument { agent, content } in &answer.documents {
        match content {
            Ok(raw) => documents.extend(document(agents[*agent], raw)),
            Err(problem) => page.problems.push(problem.clone()),
        }
    }
    // Trouble with the store is not the target's, and has had its one warning.
    page.problems.retain(|problem| problem.kind != ProblemKind::Store);
    // To a publisher, the problems are the answer.
    let is_checkup = matches!(answer.found, Found::Checkup(_));
    let mut remarks = Table::default();
    remarks.facts("oauth", agents.iter().filter_map(|agent| words::oauth(agent)));
    let shown = if is_checkup { usize::MAX } else { PROBLEMS_SHOWN };
    remarks.append(problem_table(&page.problems, shown));
    remarks.append(page.remarks);
    let flags: BTreeSet<_> = page.problems.iter().filter_map(allow_flag).collect();
    for flag in flags.iter().take(PROBLEMS_SHOWN) {
        remarks.fact("hint", format!("if you trust that address, pass {flag}"));
    }

    let mut lines = vec![page.headline];
    if !agents.is_empty() {
        lines.push(page.agents.render(INDENT)?);
    }
    if !remarks.is_empty() {
        lines.push(remarks.render(INDENT)?);
    }
    lines.extend(documents);
    terminal::print(&lines.join("\n"))
}

fn discovery_page(found: &Discovery, elapsed: Duration) -> Page {
    let mut remarks = echo_table(found.echo.as_ref());
    if found.agents.is_empty() {
        remarks.facts("filtered", &found.removed);
        for tried in &found.tried {
            remarks.fact("tried", format!("{}: {}", tried.source, tried.place));
        }
        if found.tier != Tier::Cold {
            let age = words::age(found.age);
            remarks
                .fact("hint", format!("this is remembered from {age} ago; --max-age 0 asks again"));
        }
    }
    let verdict = match_count(found.agents.len(), "agent", found.conclusive);
    let freshness = freshness(found.tier, found.stale, found.age, elapsed);
    Page {
        headline: format!("{} {freshness}", headline(&found.target, &verdict)),
        agents: agent_table(found.agents.iter().map(AsRef::as_ref)),
        problems: found.problems.clone(),
        remarks,
    }
}

fn skill_page(skill: &Skill, elapsed: Duration) -> Page {
    let verdict = match skill.standing() {
        Standing::Healthy => paint(GOOD, skill.url()),
        standing => paint(DOUBTFUL, format!("{} ({standing})", skill.url())),
    };
    let freshness = freshness(skill.tier(), skill.is_stale(), skill.age(), elapsed);
    let mut agent = skill.agent().clone();
    agent.endpoints.sort_by_key(|endpoint| endpoint != skill.endpoint());
    Page {
        headline: format!("{} {freshness}", headline(skill.query().target(), &verdict)),
        agents: agent_table([&agent]),
        problems: skill.problems(),
        remarks: echo_table(skill.choice().echo.as_deref()),
    }
}

fn search_page(found: &Hits, elapsed: Duration) -> Page {
    let mut remarks = Table::default();
    if found.hits.is_empty() {
        remarks.fact("hint", "only what is known here and each --registry KIND=URL are searched");
    }
    let verdict = match_count(found.hits.len(), "agent", found.conclusive);
    let tier = if found.waited { Tier::Cold } else { Tier::Warm };
    let freshness = freshness(tier, found.stale, found.age, elapsed);
    Page {
        headline: format!("{} {freshness}", headline(Target::Anywhere, &verdict)),
        agents: hit_table(&found.hits),
        problems: found.problems.clone(),
        remarks,
    }
}

fn tools_page(found: &ToolHits, elapsed: Duration) -> Page {
    let mut remarks = Table::default();
    match found.tools.first() {
        Some(best) => remarks.fact("best", &best.reason),
        None => remarks.fact(
            "hint",
            "only known tools are searched: name a --config or a --registry, or run `locus discover DOMAIN --probe`",
        ),
    }
    let verdict = match_count(found.tools.len(), "tool", found.conclusive);
    let freshness = freshness(Tier::Warm, found.stale, found.age, elapsed);
    Page {
        headline: format!("{} {freshness}", headline(Target::Anywhere, &verdict)),
        agents: super::tools::table(&found.tools),
        problems: found.problems.clone(),
        remarks,
    }
}

fn checkup_page(checkup: &Checkup, elapsed: Duration) -> Page {
    let verdict = if checkup.agents.is_empty() {
        paint(DOUBTFUL, "no agent is published")
    } else {
        let listings = words::count(checkup.agents.len(), "listing");
        let faults = words::count(checkup.problems.len() + checkup.disagreements.len(), "fault");
        paint(if checkup.is_clean() { GOOD } else { DOUBTFUL }, format!("{listings}, {faults}"))
    };
    let freshness = freshness(Tier::Cold, false, Duration::ZERO, elapsed);
    let mut remarks = Table::default();
    remarks.facts("differs", &checkup.disagreements);
    Page {
        headline: format!("{} {freshness}", headline(&checkup.target, &verdict)),
        agents: agent_table(checkup.agents.iter().map(AsRef::as_ref)),
        problems: checkup.problems.clone(),
        remarks,
    }
}

fn inspection_page(file: &str, found: &Inspection) -> Page {
    let verdict = if !found.agents.is_empty() {
        paint(GOOD, words::count(found.agents.len(), "agent"))
    } else if !found.links.is_empty() {
        paint(GOOD, format!("{} to other documents", words::count(found.links.len(), "link")))
    } else {
        paint(DOUBTFUL, "no agent could be read")
    };
    Page {
        headline: headline(file, &verdict),
        agents: agent_table(&found.agents),
        problems: found.problems.clone(),
        remarks: Table::default(),
    }
}

fn headline(target: impl Display, verdict: &str) -> String {
    format!("{}: {verdict}", paint(BOLD, target))
}

fn match_count(count: usize, noun: &str, is_conclusive: bool) -> String {
    match count {
        0 if is_conclusive => paint(DOUBTFUL, format!("no matching {noun}")),
        0 => paint(DOUBTFUL, format!("could not tell whether there is a matching {noun}")),
        _ => paint(GOOD, words::count(count, noun)),
    }
}

fn freshness(tier: Tier, is_stale: bool, age: Duration, elapsed: Duration) -> String {
    let mut facts = vec![tier.to_string()];
    if is_stale {
        facts.push("stale".into());
    }
    if age.as_secs() > 0 {
        facts.push(format!("checked {} ago", words::age(age)));
    }
    facts.push(format!("{elapsed:.1?}"));
    paint(DIM, format!("({})", facts.join(", ")))
}

fn agent_table<'a>(agents: impl IntoIterator<Item = &'a Agent>) -> Table {
    let mut table = Table::with_headings(&[
        "NAME",
        "PROTOCOL",
        "ENDPOINT",
        "REALM",
        "SOURCES",
        "VERIFIED",
        "CAPABILITIES",
    ]);
    for agent in agents {
        let mut urls = agent.endpoints.iter().map(|endpoint| match &endpoint.binding {
            Some(binding) => format!("{} ({})", endpoint.url, words::short(binding.as_str())),
            None => endpoint.url.clone(),
        });
        table.row(&[
            &words::short(&agent.name),
            &words::short(agent.protocol.as_str()),
            &urls.next().unwrap_or_default(),
            &words::or_dash(agent.realm.as_ref()),
            &words::few(&agent.sources),
            &words::verified(agent.trust),
            &words::few(&agent.capabilities),
        ]);
        for url in urls {
            table.row(&[&"", &"", &url, &"", &"", &"", &""]);
        }
    }
    table
}

fn hit_table(hits: &[Hit]) -> Table {
    let mut table = Table::with_headings(&["NAME", "PROTOCOL", "OWNER", "WHY"]);
    for Hit { agent, owner, reason, .. } in hits {
        let owner = owner.as_ref().map_or("-".into(), |query| query.target().to_string());
        table.row(&[
            &words::short(&agent.name),
            &words::short(agent.protocol.as_str()),
            &owner,
            reason,
        ]);
    }
    table
}

fn problem_table(problems: &[Problem], shown: usize) -> Table {
    let mut table = Table::default();
    table.facts("problem", problems.iter().take(shown));
    if problems.len() > shown {
        table.fact("", format!("and {} more, which --json lists", problems.len() - shown));
    }
    table
}

fn echo_table(echo: Option<&Echo>) -> Table {
    let mut table = Table::default();
    if let Some(echo) = echo {
        table.fact("echo", format!("a DNS hop applied {}", words::applied(echo)));
    }
    table
}

/// The flag that would lift a refusal, ready to paste into a shell.
fn allow_flag(problem: &Problem) -> Option<String> {
    let (_, advice) = problem.message.rsplit_once(", allow ")?;
    let is_allowance =
        problem.kind == ProblemKind::Forbidden && advice.parse::<Allowance>().is_ok();
    let quote = if advice.contains('[') { "'" } else { "" };
    is_allowance.then(|| format!("--allow {quote}{advice}{quote}"))
}

fn document(agent: &Agent, raw: &Raw) -> Option<String> {
    let (Raw::Text(text) | Raw::Hex(text)) = raw;
    let heading = paint(DIM, format!("{} from {}", agent.name, agent.document.as_ref()?.url));
    let body: String = text.lines().map(|line| format!("\n{INDENT}{}", printable(line))).collect();
    Some(format!("\n{INDENT}{heading}{body}"))
}
