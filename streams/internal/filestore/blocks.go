package filestore

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"strconv"

	"github.com/minio/highwayhash"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

// The server keeps a stream as block files of checksummed messages. A message is its length (4 bytes),
// sequence (8), time (8), the subject's length (2), the subject, the headers'
// length (4, if it has any), the headers, the body and a checksum (8).
const (
	framePrefix   = 22
	frameChecksum = 8
	frameHeaders  = 1 << 31 // a flag in the length
	frameNotLive  = 3 << 62 // flags in the sequence of an erased message or a deletion
)

// BlockBytes is the size at which the server begins another block.
const BlockBytes = 8 << 20

// block is the content of one block file.
type block struct {
	data []byte
	hash hash.Hash64
}

// frame is a valid message of a block.
type frame struct {
	size          int
	seq           uint64
	subject, body []byte
}

// gap is a stretch of a block that holds no valid message.
type gap struct {
	from, to int
	// torn means that it is the start of a message whose end is missing, as a crash leaves it.
	torn bool
}

func blockPath(stream string, index int) string {
	return filepath.Join(stream, "msgs", strconv.Itoa(index)+".blk")
}

func keyedHash(key string) hash.Hash64 {
	sum := sha256.Sum256([]byte(key))
	h, _ := highwayhash.New64(sum[:]) // only a key of another length fails
	return h
}

// readBlock reads a block of the stream that is in a directory.
func readBlock(stream string, index int) (block, error) {
	data, err := os.ReadFile(blockPath(stream, index))
	if bytes.HasPrefix(data, []byte("cmp\x01")) { // an operator has turned compression on
		data = nil
	}
	return block{data, keyedHash(fmt.Sprintf("%s-%d", filepath.Base(stream), index))}, err
}

// sizeAt returns the length of what looks like a whole message, or 0.
func (b block) sizeAt(at int) int {
	if len(b.data)-at < framePrefix+frameChecksum {
		return 0
	}
	size := int(binary.LittleEndian.Uint32(b.data[at:]) &^ frameHeaders)
	if size < framePrefix+frameChecksum || size > len(b.data)-at {
		return 0
	}
	return size
}

func (b block) frameAt(at int) (f frame, valid bool) {
	size := b.sizeAt(at)
	if size == 0 {
		return f, false
	}
	raw, le := b.data[at:at+size], binary.LittleEndian
	subjectEnd, end := framePrefix+int(le.Uint16(raw[20:])), size-frameChecksum
	content, headers := subjectEnd, uint32(0)
	if le.Uint32(raw)&frameHeaders != 0 {
		content += 4
	}
	if content > end {
		return f, false
	}
	if content > subjectEnd {
		headers = le.Uint32(raw[subjectEnd:])
		if int64(headers) > int64(end-content) {
			return f, false
		}
		// The checksum does not cover the lengths, so check that the headers end as headers do.
		// A worker's write may have any shape, but the record that names it has its digest.
		headersEnd := bytes.HasSuffix(raw[content:content+int(headers)], []byte("\r\n\r\n"))
		isWrite := bytes.Contains(raw[framePrefix:subjectEnd], []byte(".write."))
		if !headersEnd && !isWrite {
			return f, false
		}
	}
	f = frame{
		size: size, seq: le.Uint64(raw[4:]),
		subject: raw[framePrefix:subjectEnd], body: raw[content+int(headers) : end],
	}
	b.hash.Reset()
	b.hash.Write(raw[4:20])
	b.hash.Write(f.subject)
	b.hash.Write(raw[content:end])
	return f, b.hash.Sum64() == le.Uint64(raw[end:])
}

// walk visits the valid messages, and returns what lies between them.
func (b block) walk(visit func(at int, f frame)) (gaps []gap) {
	for at := 0; at < len(b.data); {
		if f, valid := b.frameAt(at); valid {
			visit(at, f)
			at += f.size
			continue
		}
		next := b.nextValid(at)
		gaps = append(gaps, gap{from: at, to: next, torn: next == len(b.data) && b.sizeAt(at) == 0})
		at = next
	}
	return gaps
}

// nextValid returns the offset of the next valid message after a bad one, or the end.
func (b block) nextValid(bad int) int {
	for at := bad + 1; at+framePrefix < len(b.data); at++ {
		// Real sequences are small, which rules out most offsets without a checksum.
		if binary.LittleEndian.Uint64(b.data[at+4:])&^frameNotLive < 1<<48 {
			if _, valid := b.frameAt(at); valid {
				return at
			}
		}
	}
	return len(b.data)
}

// describe says where a gap is, and whose event it seems to have held.
func (b block) describe(g gap) string {
	place := fmt.Sprintf("bytes %d to %d fail their checksum", g.from, g.to)
	if g.torn {
		place = fmt.Sprintf("it ends within the message at byte %d", g.from)
	}
	raw := b.data[g.from:g.to]
	if len(raw) < framePrefix {
		return place
	}
	end := framePrefix + int(binary.LittleEndian.Uint16(raw[20:]))
	key := events.Key(layout.LastToken(string(raw[framePrefix:min(end, len(raw))])))
	if !layout.IsKey(key) {
		return place
	}
	return place + ", in an event of " + b.threadOf(key)
}

// threadOf names the thread with a key, by its ID if the block has a valid record of it.
func (b block) threadOf(key events.Key) string {
	id := ""
	b.walk(func(_ int, f frame) {
		if id != "" || !bytes.HasSuffix(f.subject, []byte(key)) {
			return
		}
		header, err := events.ParseHeader(f.body)
		if err == nil && events.KeyOf(header.Thread) == key {
			id = header.Thread
		}
	})
	if id == "" {
		return "the thread with the key " + string(key)
	}
	return fmt.Sprintf("thread %q", id)
}

// validSettings reports whether the server will accept the settings of the stream
// in a directory. If not, it starts without that stream.
func validSettings(stream string) bool {
	settings, _ := os.ReadFile(filepath.Join(stream, "meta.inf")) // a missing file does not match
	sum, _ := os.ReadFile(filepath.Join(stream, "meta.sum"))
	h := keyedHash(filepath.Base(stream))
	h.Write(settings)
	return hex.EncodeToString(h.Sum(nil)) == string(sum)
}
