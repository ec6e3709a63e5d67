//! A request's query string.

use std::ops::RangeInclusive;

use crate::HttpRequest;

pub(super) struct Params(Vec<(String, String)>);

impl Params {
    pub(super) fn of(request: &HttpRequest) -> Self {
        let query = request.path.split_once('?').map_or("", |(_, query)| query);
        Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub(super) fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn get(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub(super) fn number(
        &self,
        name: &'static str,
        default: usize,
        range: RangeInclusive<usize>,
    ) -> Result<usize, String> {
        let number = self.get(name).map_or(Some(default), |text| text.parse().ok());
        number.filter(|it| range.contains(it)).ok_or_else(|| format!("{name} is out of range"))
    }

    pub(super) fn limit_and_offset(
        &self,
        default: usize,
        max: usize,
    ) -> Result<(usize, usize), String> {
        Ok((self.number("limit", default, 1..=max)?, self.number("offset", 0, 0..=usize::MAX)?))
    }

    /// Whether `text` holds the parameter, ignoring case, or there is no such parameter.
    pub(super) fn is_part_of(&self, name: &'static str, text: &str) -> bool {
        self.all(name).all(|part| text.to_lowercase().contains(&part.to_lowercase()))
    }
}
