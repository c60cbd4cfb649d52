//! Telling a picture by its content.

use spar_actors::secrets::redact;

/// The most bytes in a picture that goes into a report.
pub const MAX_SHOWN: usize = 5 << 20;

#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    pub media_type: &'static str,
    pub extension: &'static str,
}

/// If it is in one of the four formats that browsers and models all take.
pub fn raster(bytes: &[u8]) -> Option<Format> {
    let kind = infer::get(bytes)?;
    ["png", "jpg", "gif", "webp"]
        .contains(&kind.extension())
        .then(|| Format { media_type: kind.mime_type(), extension: kind.extension() })
}

/// The format and the bytes of a file that a page can show. An SVG is text, and loses its secrets.
pub fn checked(name: &str, bytes: Vec<u8>) -> Option<(Format, Vec<u8>)> {
    if let Some(format) = raster(&bytes) {
        return Some((format, bytes));
    }
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| name.ends_with(".svg") && text.contains("<svg"))?;
    Some((Format { media_type: "image/svg+xml", extension: "svg" }, redact(text).into()))
}
