// Checks deedlog's notes and proofs with the packages behind Go's checksum database.
// It reads one JSON request on standard input, and exits with 1 if anything in it does not hold.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type request struct {
	Key        string
	Checkpoint string
	// The hashes of all entries, whose tree must be the checkpoint's.
	Entries   [][]byte
	Inclusion []struct {
		Index int64
		Entry []byte
		Proof tlog.RecordProof
	}
	Consistency []struct {
		Older string
		Proof tlog.TreeProof
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func open(checkpoint string, key note.Verifier) tlog.Tree {
	signed, err := note.Open([]byte(checkpoint), note.VerifierList(key))
	must(err)
	var tree tlog.Tree
	var root string
	_, err = fmt.Sscanf(signed.Text, key.Name()+"\n%d\n%s\n", &tree.N, &root)
	must(err)
	tree.Hash, err = tlog.ParseHash(root)
	must(err)
	return tree
}

func treeOf(entries [][]byte) tlog.Tree {
	var stored []tlog.Hash
	read := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return
	})
	for index, entry := range entries {
		hashes, err := tlog.StoredHashes(int64(index), entry, read)
		must(err)
		stored = append(stored, hashes...)
	}
	root, err := tlog.TreeHash(int64(len(entries)), read)
	must(err)
	return tlog.Tree{N: int64(len(entries)), Hash: root}
}

func main() {
	var asked request
	decoder := json.NewDecoder(os.Stdin)
	decoder.DisallowUnknownFields()
	must(decoder.Decode(&asked))
	key, err := note.NewVerifier(asked.Key)
	must(err)
	tree := open(asked.Checkpoint, key)
	if asked.Entries != nil && treeOf(asked.Entries) != tree {
		log.Fatal("the entries give another tree")
	}
	for _, claim := range asked.Inclusion {
		must(tlog.CheckRecord(claim.Proof, tree.N, tree.Hash, claim.Index, tlog.RecordHash(claim.Entry)))
	}
	for _, claim := range asked.Consistency {
		older := open(claim.Older, key)
		must(tlog.CheckTree(claim.Proof, tree.N, tree.Hash, older.N, older.Hash))
	}
}
