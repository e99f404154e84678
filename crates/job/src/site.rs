//! A cluster's site files, read as Hadoop's `Configuration` reads them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Error, IoContext, Result, properties};

/// In the order in which a MapReduce client loads them. Later ones win.
const FILES: [&str; 4] = ["core-site.xml", "mapred-site.xml", "yarn-site.xml", "hdfs-site.xml"];
/// Only a file that includes itself gets this deep.
const DEEPEST_INCLUDE: usize = 32;

/// The properties that a cluster's administrators have set.
#[derive(Clone, Debug, Default)]
pub struct Site(BTreeMap<String, Entry>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    /// A property can be made final without being given a value.
    pub value: Option<String>,
    pub is_final: bool,
    pub file: PathBuf,
}

impl Site {
    /// Reads the directory that `HADOOP_CONF_DIR` names. Without that variable, the site sets nothing.
    pub fn from_environment() -> Result<Self> {
        let directory = std::env::var_os("HADOOP_CONF_DIR").filter(|directory| !directory.is_empty());
        directory.map_or_else(|| Ok(Self::default()), |directory| Self::from_directory(directory.as_ref()))
    }

    /// Reads those of the four site files that a directory holds.
    pub fn from_directory(directory: &Path) -> Result<Self> {
        fs::read_dir(directory).at("read HADOOP_CONF_DIR,", directory)?;
        let mut site = Self::default();
        let mut files = FILES.iter().map(|name| directory.join(name)).filter(|path| path.symlink_metadata().is_ok());
        files.try_for_each(|path| site.read(&path, 0)).map(|()| site)
    }

    /// Reads another file, whose values win unless the site's are final.
    pub fn add_file(&mut self, file: &Path) -> Result<()> {
        self.read(file, 0)
    }

    /// Drops the site's value of a property.
    pub fn forget(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry))
    }

    fn read(&mut self, file: &Path, depth: usize) -> Result<()> {
        let invalid = |why: &dyn std::fmt::Display| Error::Invalid(format!("cannot use {}: {why}", file.display()));
        if depth > DEEPEST_INCLUDE {
            return Err(invalid(&"it includes itself"));
        }
        let text = fs::read_to_string(file).at("read", file)?;
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        self.take(Document::parse_with_options(&text, options).map_err(|error| invalid(&error))?.root(), file, depth)
    }

    fn take(&mut self, node: Node<'_, '_>, file: &Path, depth: usize) -> Result<()> {
        match (node.tag_name().name(), node.attribute("href")) {
            ("property", _) => self.take_property(node, file),
            ("include", Some(href)) => {
                let href = href.strip_prefix("file://").or(href.strip_prefix("file:")).unwrap_or(href);
                let included = file.with_file_name("").join(href);
                return match node.children().find(|child| child.tag_name().name() == "fallback") {
                    Some(fallback) if !included.exists() => self.take(fallback, file, depth),
                    _ => self.read(&included, depth + 1),
                };
            }
            _ => node.children().try_for_each(|child| self.take(child, file, depth))?,
        }
        Ok(())
    }

    fn take_property(&mut self, property: Node<'_, '_>, file: &Path) {
        let field = |name: &str| {
            let element = property.children().rfind(|child| child.tag_name().name() == name);
            let pieces = element.iter().flat_map(Node::children).filter(Node::is_text).filter_map(|it| it.text());
            Some(pieces.collect::<String>()).filter(|it| !it.is_empty()).or(property.attribute(name).map(Into::into))
        };
        let Some(name) = field("name") else { return };
        let name = properties::find(name.trim()).map_or(name.trim(), |definition| definition.name);
        let entry = self.0.entry(name.to_owned()).or_default();
        if !entry.is_final {
            let (value, is_final) = (field("value").or(entry.value.take()), field("final").as_deref() == Some("true"));
            *entry = Entry { value, is_final, file: file.to_owned() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Settings;

    fn resolve(files: &[(&str, &str)], given: &[(&str, &str)]) -> Result<(Settings, Vec<String>)> {
        let directory = tempfile::tempdir().unwrap();
        for (name, body) in files {
            let text = format!("<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>");
            fs::write(directory.path().join(name), text).unwrap();
        }
        let mut settings = Settings::default();
        given.iter().try_for_each(|(name, value)| settings.set(name, value))?;
        settings.resolve(&Site::from_directory(directory.path())?).map(|notices| (settings, notices))
    }

    #[test]
    fn includes_variables_and_final_values_work_together() {
        let core = "<xi:include href='more.xml'/>
            <xi:include href='absent.xml'><xi:fallback><property name='b' value='fell back'/></xi:fallback></xi:include>
            <property><name> a </name><value>one<!-- and -->${b}</value></property>
            <property><name>mapred.reduce.tasks</name><value>${n}</value><final>true</final></property>";
        let files = [
            ("core-site.xml", core),
            ("more.xml", "<property name='n' value='3'/><property name='c' value='site'/>"),
            ("mapred-site.xml", "<property name='mapreduce.job.reduces' value='4'/><property name='a'/>"),
        ];
        let (settings, notices) = resolve(&files, &[("mapreduce.job.reduces", "5"), ("c", "job ${n}")]).unwrap();
        assert_eq!(settings.get(&properties::REDUCES), 3);
        assert_eq!([settings.text("a"), settings.text("c")], [Some("onefell back"), Some("job 3")]);
        assert!(matches!(&notices[..], [it] if it.starts_with("mapreduce.job.reduces is final in")), "{notices:?}");
    }

    #[test]
    fn a_cluster_has_its_own_defaults() {
        let yarn = [("mapred-site.xml", "<property name='mapreduce.framework.name' value='yarn'/>")];
        let attempts = |given| resolve(&yarn, given).unwrap().0.get(&properties::MAP_ATTEMPTS).get();
        assert_eq!([attempts(&[]), attempts(&[("mapreduce.framework.name", "local")])], [4, 1]);
    }

    #[test]
    fn a_broken_site_is_refused_by_name() {
        for (body, complaint) in [
            ("<property>", "core-site.xml: expected 'property' tag"),
            ("<xi:include href='absent.xml'/>", "absent.xml: No such file"),
            ("<xi:include href='core-site.xml'/>", "it includes itself"),
            ("<property name='mapreduce.job.reduces' value='${x}'/>", "must be a whole number, 0 or more, not `${x}`"),
        ] {
            let error = resolve(&[("core-site.xml", body)], &[]).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
