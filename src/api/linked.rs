//! Gathering the files that a ticket links to, once, so that every turn and every resume sees the same.

use std::{
    fs,
    path::{Path, PathBuf},
};

use spar_actors::secrets::redact;

use crate::{
    error::{Context, Result},
    files::{self, resolved},
    forge::attachments,
    inputs::{
        config::Config,
        links::{Link, links, may_be_given},
        text::headline,
        ticket::slug,
    },
    model::{
        git::Commit,
        linked::{Linked, LinkedFile},
        task::Ticket,
    },
    picture,
    repo::Repo,
};

const MAX_FILES: usize = 20;
const MAX_SIZE: u64 = 10 << 20;

fn too_many() -> String {
    format!("only {MAX_FILES} files are taken")
}

fn too_large() -> String {
    format!("it is over {} MiB", MAX_SIZE >> 20)
}

/// A file's content, or why there is none.
type Found = Result<Vec<u8>, String>;

impl Linked {
    pub(super) async fn gather(
        repo: &Repo,
        config: &Config,
        ticket: &Ticket,
        base: &Commit,
    ) -> Result<Self> {
        let mut linked = Self::default();
        let attached = attachments(repo, config, ticket, MAX_FILES).await?;
        let mut links = links(&ticket.text);
        links.retain(|link| attached.iter().all(|(own, _)| *own != link.target));
        for (link, content) in attached {
            let found =
                content.ok_or_else(too_many).and_then(|it| it.map_err(|error| error.message));
            linked.add(&link, found);
        }
        for link in links.iter().filter(|link| !link.target.starts_with("data:")) {
            let found = match link.path() {
                Some(_) if linked.files.len() == MAX_FILES => Some(Err(too_many())),
                Some(path) => local(repo, ticket, base, link, &path).await?,
                None => link
                    .is_picture
                    .then(|| Err("only an issue's own attachments are fetched".into())),
            };
            if let Some(found) = found {
                linked.add(&link.target, found);
            }
        }
        Ok(linked)
    }

    fn add(&mut self, link: &str, found: Found) {
        let label = headline(link, 300);
        match found.and_then(|bytes| usable(link, bytes)) {
            Ok((name, unsaved)) => {
                let name = format!("ticket-{}-{name}", self.files.len() + 1);
                self.files.push(LinkedFile { label, name, path: PathBuf::new(), unsaved });
            }
            Err(why) => self.missing.push(format!("{label} ({})", headline(&why, 200))),
        }
    }

    /// Writes them into a run's `folder`.
    pub(super) fn save(&mut self, folder: &Path) -> Result<()> {
        for file in self.files.iter_mut().filter(|file| file.path.as_os_str().is_empty()) {
            file.path = folder.join(&file.name);
            fs::write(&file.path, std::mem::take(&mut file.unsaved))
                .cannot_at("write", &file.path)?;
        }
        Ok(())
    }
}

/// `None` for a file of the project's that is no picture, since every checkout has that.
async fn local(
    repo: &Repo,
    ticket: &Ticket,
    base: &Commit,
    link: &Link,
    path: &Path,
) -> Result<Option<Found>> {
    let folders = Vec::from_iter(
        ticket.folder.iter().map(|folder| resolved(folder)).chain([repo.root().into()]),
    );
    let places = Vec::from_iter(folders.iter().map(|folder| resolved(&folder.join(path))));
    let in_project = places
        .iter()
        .filter_map(|file| Some(file.strip_prefix(repo.root()).ok()?.to_str()?.into()));
    let in_project: Vec<String> = in_project
        .filter(|path: &String| !path.is_empty() && !path.contains("..") && !path.contains('\0'))
        .collect();
    if !link.is_picture && !repo.existing(&base.tree, &in_project).await?.is_empty() {
        return Ok(None);
    }
    let read = || {
        ticket.folder.as_ref().ok_or("only your own ticket may link to a local file")?;
        let file = places.iter().find(|file| file.is_file()).ok_or("there is no such file")?;
        if file.metadata().is_ok_and(|found| found.len() > MAX_SIZE) {
            return Err(too_large());
        }
        let bytes = files::read_start(file).map_err(|error| error.to_string())?;
        if picture::raster(&bytes).is_some() || may_be_given(file, &folders) {
            Ok(bytes)
        } else {
            Err("it is no picture, and is hidden or outside the project and the ticket's folder"
                .into())
        }
    };
    Ok(Some(read()))
}

/// A safe name for the file, and its content. Text loses its secrets, and what cannot be searched for those is left out.
fn usable(link: &str, bytes: Vec<u8>) -> Result<(String, Vec<u8>), String> {
    if bytes.len() as u64 > MAX_SIZE {
        return Err(too_large());
    }
    let name = Path::new(link.split(['?', '#']).next().unwrap_or_default());
    let stem = slug(&name.file_stem().unwrap_or_default().to_string_lossy());
    let (extension, bytes) = match picture::raster(&bytes) {
        Some(format) => (format.extension.into(), bytes),
        None if infer::archive::is_pdf(&bytes) => ("pdf".into(), bytes),
        None => {
            let text =
                String::from_utf8(bytes).map_err(|_| "it is no picture, PDF or UTF-8 text")?;
            let extension = Some(files::ending(name)).filter(|it| !it.is_empty());
            (extension.map_or("txt".into(), |it| slug(&it)), redact(text).into())
        }
    };
    Ok((format!("{stem}.{extension}"), bytes))
}
