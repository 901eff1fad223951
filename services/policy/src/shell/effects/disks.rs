//! The programs that format, partition or wipe a disk.

use super::walk::Walk;
use super::words::Resolved;
use super::{Effect, EffectKind};
use crate::places::Place;
use crate::shell::{Command, is_in};

/// Each takes a disk, or an image of one, and overwrites it.
const FORMATTERS: &str =
    "mkfs mke2fs mkswap mkdosfs mkntfs newfs blkdiscard pvcreate pvremove nwipe scrub";
/// Each only shows a disk where it has one of these words.
const PARTITIONERS: (&str, &str) = (
    "fdisk sfdisk cfdisk gdisk sgdisk parted",
    "-l --list -p --print print -d --dump -J --json -i --info -V --verify",
);
/// Each overwrites a disk where one of its words begins with one of these.
const DISK_TOOLS: [(&str, &str); 11] = [
    ("wipefs", "-a --all -o --offset -fa"),
    ("badblocks", "-w -sw -svw -vw"),
    ("cryptsetup", "luksFormat luksErase erase reencrypt"),
    ("hdparm", "--security-erase --write-sector --trim-sector"),
    ("nvme", "format sanitize write"),
    ("mdadm", "--create -C --zero-superblock"),
    ("zpool", "create labelclear destroy"),
    ("diskutil", "erase partitionDisk zeroDisk randomDisk secureErase reformat"),
    ("bmaptool", "copy"),
    ("qemu-img", "convert dd"),
    ("lvremove", "/dev/"),
];

pub(super) fn overwrites_a_disk(command: &Command) -> bool {
    let program = command.program();
    let has_verb = |(name, verbs): &(&str, &str)| {
        *name == program
            && command.args().iter().any(|arg| verbs.split(' ').any(|verb| arg.starts_with(verb)))
    };
    let is_formatter = is_in(FORMATTERS, program.split(['.', '_']).next().unwrap_or_default());
    let partitions = is_in(PARTITIONERS.0, program) && !command.has_word(PARTITIONERS.1);
    (is_formatter || partitions || DISK_TOOLS.iter().any(has_verb))
        && !command.has_word("--no-act --dry-run")
}

impl Walk<'_> {
    pub(super) fn overwrite_disks(&mut self, command: &Command) {
        let takes_names = is_in("diskutil zpool", command.program());
        let disks = command.operands().filter(|word| word.starts_with(['/', '$']) || takes_names);
        // What `qemu-img` and `bmaptool` name first, they only read.
        let written = if is_in("qemu-img bmaptool", command.program()) {
            command.operands().last()
        } else {
            None
        };
        for word in disks.filter(|word| written.is_none_or(|last| last == *word)) {
            for Resolved { path, .. } in self.resolve(word) {
                let place = if takes_names || path.is_relative() {
                    Place::Device
                } else {
                    self.places().of(&path)
                };
                self.found.effects.insert(Effect::on(EffectKind::Write, &path, place));
            }
        }
    }
}
