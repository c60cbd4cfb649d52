//! The mail of all runs.

use jiff::Timestamp;

use super::{Entry, Journal, from_json, to_json, writer::entry};
use crate::{
    error::Result,
    model::{
        landing::Landed,
        mail::{Body, Envelope, Mail, Notice},
        review::Proved,
    },
};

impl Journal {
    fn mail_where(&self, rest: &str, params: impl rusqlite::Params) -> Result<Vec<Envelope>> {
        self.all(
            &format!("SELECT seq, json_quote(at), run, mail, number FROM mail {rest}"),
            params,
            |row| {
                let run: String = row.get(2)?;
                let mut mail: Mail = from_json(row, 3)?;
                mail.files = mail.files.map(|stored| self.own_path(&run, &stored));
                Ok(Envelope {
                    seq: row.get(0)?,
                    at: from_json(row, 1)?,
                    number: row.get(4)?,
                    run,
                    mail,
                })
            },
        )
    }

    /// The page of mail that follows `place`, in one run or in all; empty at the end.
    /// In one run a place is a `seq`, and across all it is a `number`.
    pub fn mail_after(&self, run: Option<&str>, place: i64) -> Result<Vec<Envelope>> {
        match run {
            Some(run) => {
                self.mail_where("WHERE run = ? AND seq > ? ORDER BY seq LIMIT 256", (run, place))
            }
            None => self.mail_where("WHERE number > ? ORDER BY number LIMIT 256", [place]),
        }
    }

    /// The page that comes before `place`, newest first.
    pub fn mail_before(&self, run: Option<&str>, place: i64) -> Result<Vec<Envelope>> {
        match run {
            Some(run) => self
                .mail_where("WHERE run = ? AND seq < ? ORDER BY seq DESC LIMIT 256", (run, place)),
            None => self.mail_where("WHERE number < ? ORDER BY number DESC LIMIT 256", [place]),
        }
    }

    /// The message `seq` of `run`, or else of the latest run that has one.
    pub fn message(&self, run: Option<&str>, seq: i64) -> Result<Option<Envelope>> {
        let latest = "SELECT id FROM runs WHERE id = coalesce(?2, id)
                      AND EXISTS (SELECT 1 FROM mail WHERE run = id AND seq = ?1)
                      ORDER BY number DESC LIMIT 1";
        Ok(self.mail_where(&format!("WHERE seq = ?1 AND run = ({latest})"), (seq, run))?.pop())
    }

    /// The latest mail of one type.
    pub fn last_of_type(&self, run: &str, tag: &str) -> Result<Option<Envelope>> {
        Ok(self
            .mail_where("WHERE run = ? AND type = ? ORDER BY seq DESC LIMIT 1", [run, tag])?
            .pop())
    }

    /// The last time that the run's work was landed.
    pub fn landed(&self, run: &str) -> Result<Option<Landed>> {
        Ok(match self.last_of_type(run, "supervision.landed")?.map(|last| last.mail.message) {
            Some(Body::Notice(Notice::Landed(landed))) => Some(landed),
            _ => None,
        })
    }

    pub fn last_mail(&self, run: &str) -> Result<Option<Envelope>> {
        Ok(self.mail_where("WHERE run = ? ORDER BY seq DESC LIMIT 1", [run])?.pop())
    }

    /// How long a run has worked: not the time that it was stopped for, or waited for a service.
    pub fn seconds(&self, run: &str) -> Result<f64> {
        let sql = "SELECT round(total(gap), 3) FROM (
                       SELECT type, lag(type) OVER w AS last,
                              unixepoch(at, 'subsec') - lag(unixepoch(at, 'subsec')) OVER w AS gap
                       FROM mail WHERE run = ? AND type NOT IN ('supervision.remark', 'supervision.landed')
                       WINDOW w AS (ORDER BY seq))
                   WHERE type != 'supervision.resume'
                     AND last NOT IN ('supervision.wait', 'supervision.end')";
        Ok(self.one(sql, [run], |row| row.get(0))?.unwrap_or_default())
    }

    /// Each path that a proof was tried at, with the result.
    pub fn proofs(&self, run: &str) -> Result<Vec<(String, Proved)>> {
        let sql = "SELECT mail ->> '$.message.path', mail -> '$.message.result' FROM mail
                   WHERE run = ? AND type = 'supervision.proof' ORDER BY seq";
        self.all(sql, [run], |row| Ok((row.get(0)?, from_json(row, 1)?)))
    }

    /// Each of a run's warnings, once.
    pub fn warnings(&self, run: &str) -> Result<Vec<String>> {
        let sql = "SELECT mail ->> '$.message.text' AS text FROM mail
                   WHERE run = ? AND type = 'supervision.warning' GROUP BY text ORDER BY min(seq)";
        self.all(sql, [run], |row| row.get(0))
    }
}

impl Entry {
    pub(super) fn mail(run: &str, mail: &Mail) -> Self {
        // Written as `INSERT ... SELECT` from the same table, each row would go through a temporary one.
        let sql = "INSERT INTO mail (run, seq, at, type, mail)
                   VALUES (?1, coalesce((SELECT max(seq) FROM mail WHERE run = ?1), 0) + 1, ?2, ?3, ?4)";
        entry!(sql, run, Timestamp::now().to_string(), mail.message.tag(), to_json(mail))
    }
}
