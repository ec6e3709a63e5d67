//! One reading of a live registry: its pages, and what they held.

use std::collections::HashSet;
use std::sync::Arc;

use agent_locus_core::{Digest, Problem, ProblemKind, SourceId};
use serde_json::Value;
use url::Url;

use super::{Context, Haul, Remarks};
use crate::client::{Call, Client};
use crate::json::{malformed, rows};
use crate::listed::Listed;

pub(super) struct Visit {
    client: Arc<Client>,
    pub(super) id: SourceId,
    pub(super) haul: Haul,
    pub(super) may_be_stored: bool,
    rows_read: usize,
    seen: HashSet<Digest>,
}

/// An API that pages by `limit` and `offset`.
pub(super) struct Paging {
    pub(super) rows_field: &'static str,
    pub(super) total_field: &'static str,
    pub(super) page_size: usize,
    pub(super) max_pages: usize,
    /// Whether the best rows come first, so that a search loses nothing by stopping early.
    pub(super) is_ranked: bool,
}

impl Visit {
    pub(super) fn new(context: &Context) -> Self {
        let checked = context.client.clock.now();
        Self {
            client: Arc::clone(&context.client),
            id: context.id.clone(),
            haul: Haul { listings: Vec::new(), remarks: Remarks::default(), checked },
            may_be_stored: true,
            rows_read: 0,
            seen: HashSet::new(),
        }
    }

    pub(super) async fn page(&mut self, call: Call<'_>) -> Result<Value, Problem> {
        let reply = self.client.json(call).await?;
        self.may_be_stored &= reply.may_be_stored;
        Ok(reply.body)
    }

    /// Takes in a row once: an order that shifts between pages shows some rows twice.
    pub(super) fn add(&mut self, row: Result<Listed, Problem>) {
        self.rows_read += 1;
        match row {
            Ok(listed) => {
                let endpoints = listed.agent.endpoints.iter().map(|it| it.url.clone());
                if self.seen.insert(Digest::of(endpoints.chain([listed.agent.id.to_string()]))) {
                    self.haul.listings.push(listed);
                }
            }
            Err(problem) => {
                self.haul
                    .remarks
                    .skip(problem.about(format_args!("row {} is skipped", self.rows_read)));
            }
        }
    }

    pub(super) fn stop_at_limit(&mut self, rows: usize) {
        let message = format!("it lists more than the {rows} rows that are read");
        self.haul.remarks.gap(Problem::new(ProblemKind::TooLarge, message));
    }

    pub(super) async fn read_pages(
        &mut self,
        url: Url,
        paging: Paging,
        read_row: impl Fn(&SourceId, &Value) -> Result<Listed, Problem>,
    ) -> Result<(), Problem> {
        let (mut offset, mut previous) = (0, Value::Null);
        for _ in 0..paging.max_pages {
            let mut url = url.clone();
            url.query_pairs_mut()
                .append_pair("limit", &paging.page_size.to_string())
                .append_pair("offset", &offset.to_string());
            let page = self.page(Call::get(&url)).await?;
            let received = rows(&page, paging.rows_field)?;
            if !received.is_empty() && page[paging.rows_field] == previous[paging.rows_field] {
                return Err(malformed("it sent the same page twice"));
            }
            for row in received {
                self.add(read_row(&self.id, row));
            }
            offset += received.len();
            let total = page[paging.total_field].as_u64();
            if received.is_empty() || total.is_some_and(|total| offset as u64 >= total) {
                return Ok(());
            }
            if offset >= paging.page_size * paging.max_pages {
                break;
            }
            previous = page;
        }
        if !paging.is_ranked {
            self.stop_at_limit(offset);
        }
        Ok(())
    }
}
