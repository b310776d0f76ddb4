package catalog

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/remotecache"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

func (db *DB) unmaskNote(note textfile.Note) textfile.Note {
	note.File = db.RemoteCache().Unmask(note.File)
	return note
}

var remoteFormats = remotecache.Formats{
	Parquet: func(path string) bool { return formatByName(path) == parquetFormat },
	InFolder: func(paths []string) []string {
		for _, f := range folderFormats {
			if found := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return formatInFolder(path) != f }); len(found) > 0 {
				return found
			}
		}
		return nil
	},
}

// localise brings the local files for a URL up to date, once in a statement, and returns their path.
// Any other path stays as it is.
func (s *Session) localise(ctx context.Context, url string) (string, error) {
	if !storage.Served(url) {
		return url, nil
	}
	err, done := s.synced[url]
	if !done {
		err = s.DB.RemoteCache().Sync(ctx, url, remoteFormats)
		s.synced[url] = err
	}
	return s.DB.RemoteCache().Local(url), err
}

// syncRemote starts a statement with a look at every URL that a table, a view or a cached plan may
// read. From there on, a change to an object shows as a change to a local file.
func (s *Session) syncRemote(ctx context.Context) {
	s.DB.RemoteCache().Restart()
	datasets := slices.Clone(s.paths)
	for _, table := range s.tables {
		datasets = append(datasets, table.Dataset)
	}
	datasets = slices.DeleteFunc(datasets, func(d *Dataset) bool { return !storage.Served(d.name) || d.path == "" })
	urls := slices.AppendSeq(each.Of(datasets, func(d *Dataset) string { return d.name }), maps.Keys(s.called))
	slices.Sort(urls)
	urls = slices.Compact(urls)
	failures := make([]error, len(urls))
	var looks sync.WaitGroup
	for i, url := range urls {
		looks.Go(func() { failures[i] = s.DB.RemoteCache().Sync(ctx, url, remoteFormats) })
	}
	looks.Wait()
	for i, url := range urls {
		if s.synced[url] = failures[i]; failures[i] != nil {
			s.epoch++
		}
	}
	// One that a view reads stays, and any other is met again when its statement is bound.
	maps.DeleteFunc(s.called, func(url string, kept bool) bool { return !kept && s.synced[url] != nil })
	s.paths = slices.DeleteFunc(s.paths, func(d *Dataset) bool {
		failed := s.synced[d.name] != nil
		if failed {
			d.close()
		}
		return failed
	})
}

var readsFiles = regexp.MustCompile(`(?i)^(read_\w+|parquet_\w+|sniff_csv)$`)

// localiseCalls returns a statement with local files for the URLs that it gives to DuckDB's readers,
// as in read_parquet('s3://…').
func (s *Session) localiseCalls(ctx context.Context, sql string) (string, error) {
	if !strings.Contains(sql, "://") {
		return sql, nil
	}
	if len(s.called) > maxPaths {
		maps.DeleteFunc(s.called, func(_ string, kept bool) bool { return !kept })
		s.epoch++
	}
	var local strings.Builder
	var before sqlparse.Token
	done, kept, inPaths, inList := 0, false, false, false
	for t := range sqlparse.Lex(sql) {
		switch url := t.Unquoted(); {
		case inPaths && t.Text[0] == '\'' && storage.Served(url):
			path, err := s.localise(ctx, url)
			if err != nil {
				return "", err
			}
			s.called[url] = s.called[url] || kept
			local.WriteString(sql[done:t.Start] + sqltext.Text(path))
			done = t.End()
		case t.Is("("):
			inPaths, inList = readsFiles.MatchString(before.Text), false
		case inPaths && t.Is("["):
			inList = true
		case t.Text[0] != '\'':
			inPaths, kept = inPaths && inList && t.Is(","), kept || t.Is("VIEW", "MACRO", "FUNCTION", "PREPARE")
		}
		before = t
	}
	return local.String() + sql[done:], nil
}

// NamesRemote reports whether SQL holds a URL, for which DuckDB might download an extension.
func NamesRemote(sql string) bool {
	for t := range sqlparse.Lex(sql) {
		if storage.Served(t.Unquoted()) {
			return true
		}
	}
	return false
}
