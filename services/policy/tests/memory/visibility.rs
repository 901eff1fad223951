use deedlog_events::identity::Profile::{self, *};
use deedlog_events::memory::{Domain, Sensitivity, Shelf};
use deedlog_policy::memory::Viewer;

fn shelf(project: Option<&str>, domain: Domain, sensitivity: Sensitivity) -> Shelf {
    Shelf {
        user: None,
        project: project.map(|name| name.parse().unwrap()),
        author: "writer".into(),
        domain,
        sensitivity,
    }
}

fn viewer(profile: Profile) -> Viewer {
    Viewer {
        principal: "reader".into(),
        profile,
        user: None,
        projects: vec!["app".parse().unwrap()],
    }
}

fn seen_by(shelf: &Shelf) -> Vec<Profile> {
    Profile::ALL.iter().copied().filter(|profile| viewer(*profile).sees(shelf)).collect()
}

#[test]
fn each_profile_reads_what_its_row_says() {
    let app = Some("app");
    assert_eq!(seen_by(&shelf(app, Domain::Project, Sensitivity::Internal)), Profile::ALL);
    assert_eq!(seen_by(&shelf(app, Domain::Project, Sensitivity::Private)), Profile::ALL[1..]);
    assert_eq!(
        seen_by(&shelf(app, Domain::Health, Sensitivity::Public)),
        [TrustedLocalAgent, AdminAgent]
    );
    assert_eq!(seen_by(&shelf(app, Domain::Project, Sensitivity::Regulated)), [AdminAgent]);
    assert_eq!(
        seen_by(&shelf(None, Domain::Personal, Sensitivity::Public)),
        [ReadOnlyAgent, MemoryProposalAgent, TrustedLocalAgent, AdminAgent]
    );
    assert_eq!(seen_by(&shelf(Some("other"), Domain::Project, Sensitivity::Public)), []);
}

#[test]
fn a_trusted_agent_sees_the_sensitive_memories_that_it_wrote() {
    let own =
        Shelf { author: "reader".into(), ..shelf(None, Domain::Personal, Sensitivity::Sacred) };
    assert_eq!(seen_by(&own), [TrustedLocalAgent, AdminAgent]);
}

#[test]
fn only_a_project_memory_crosses_to_another_user() {
    let of_other = |domain| Shelf {
        user: Some("other".parse().unwrap()),
        ..shelf(Some("app"), domain, Sensitivity::Public)
    };
    assert_eq!(seen_by(&of_other(Domain::Personal)), [AdminAgent]);
    assert_eq!(seen_by(&of_other(Domain::Project)), Profile::ALL);
}
