#include "hub/fetch.h"

#include <algorithm>
#include <fstream>
#include <optional>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "data/settings.h"
#include "hub/client.h"
#include "hub/download.h"
#include "hub/repository.h"

namespace burnish::hub {
namespace {

namespace fs = std::filesystem;

struct Listing {
  std::string commit;
  std::vector<std::string> files;
};

bool is_commit(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) reject("{}: {}; set HF_HUB_CACHE to a folder that you may write to", folder.string(), error.message());
}

std::vector<std::string> lines_in(const fs::path& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

// One repository's part of the cache, laid out as the hub's other clients have it. Beside their blobs, refs and
// snapshots lies a list of each commit's files, which tells a whole snapshot from a partial one with no server to ask.
class CachedRepository {
 public:
  explicit CachedRepository(const ModelName& name) : name_(name) {
    std::string folder = "models--" + name.repository;
    folder.replace(folder.find('/'), 1, "--");
    root_ = cache_folder() / folder;
    locks_ = cache_folder() / ".locks" / folder;
  }

  std::string bring(const Listing& listing, const FetchOptions& options) const {
    const Selection selection = select_files(name_, listing.files);
    if (!holds(listing.commit, selection)) record_files(listing);
    for (const std::string& file : selection.files) {
      const fs::path link = snapshot(listing.commit) / file;
      std::error_code error;
      if (fs::exists(link, error)) continue;
      for (const fs::path& folder : {root_ / "blobs", locks_, link.parent_path()}) make_folder(folder);
      const RemoteFile remote{
          fmt::format("{}/{}/resolve/{}/{}", endpoint(), name_.repository, listing.commit, escaped_for_url(file)), file,
          fmt::format("hf:{}/{}", name_.repository, file)};
      const fs::path blob = root_ / "blobs" / download(remote, root_ / "blobs", locks_, options);
      if (!fs::exists(link, error)) fs::remove(link, error);  // a link whose blob has gone
      fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
      // A file system with no links gets the file itself.
      if (!fs::exists(link, error)) fs::rename(blob, link, error);
      if (error) fail("{}: {}", link.string(), error.message());
    }
    // Last, so that an update that breaks off leaves the earlier commit in use.
    if (listing.commit != commit()) write(root_ / "refs" / name_.revision, listing.commit);
    return snapshot(listing.commit) / selection.model;
  }

  /// Absent unless all that the model needs is there.
  std::optional<std::string> find() const {
    const std::string known = commit();
    if (!is_commit(known)) return std::nullopt;
    std::vector<std::string> files = lines_in(list_of(known));
    std::error_code error;
    if (files.empty()) {
      for (const fs::directory_entry& entry : fs::recursive_directory_iterator(snapshot(known), error))
        files.push_back(entry.path().lexically_relative(snapshot(known)));
      if (std::ranges::none_of(files, [](const std::string& file) { return file.ends_with(".onnx"); })) return {};
    }
    const Selection selection = select_files(name_, files);
    return holds(known, selection) ? std::optional<std::string>(snapshot(known) / selection.model) : std::nullopt;
  }

 private:
  fs::path snapshot(const std::string& commit) const { return root_ / "snapshots" / commit; }
  fs::path list_of(const std::string& commit) const { return root_ / "burnish" / (commit + ".txt"); }

  std::string commit() const {
    if (is_commit(name_.revision)) return name_.revision;
    const std::vector<std::string> lines = lines_in(root_ / "refs" / name_.revision);
    return lines.empty() ? "" : lines[0];
  }

  bool holds(const std::string& commit, const Selection& selection) const {
    std::error_code ignored;
    return std::ranges::all_of(selection.files,
                               [&](const std::string& file) { return fs::exists(snapshot(commit) / file, ignored); });
  }

  void record_files(const Listing& listing) const {
    std::string text;
    for (const std::string& file : listing.files) text += file + '\n';
    write(list_of(listing.commit), text);
  }

  static void write(const fs::path& path, const std::string& text) {
    make_folder(path.parent_path());
    AtomicFile file(path);
    file.write(text);
    file.commit();
  }

  const ModelName& name_;
  fs::path root_, locks_;
};

Listing listing_in(const std::string& body, const std::string& url) {
  const data::Setting described = data::Setting::parse(body, url);
  Listing listing{described["sha"].text()};
  if (!is_commit(listing.commit)) described["sha"].refuse("is not a commit; check HF_ENDPOINT");
  for (const data::Setting& sibling : described["siblings"].list()) {
    const std::string file = sibling["rfilename"].text_or("");
    if (stays_inside(file) && file.find('\n') == std::string::npos) listing.files.push_back(file);
  }
  return listing;
}

}  // namespace

std::string fetch(const std::string& given, const FetchOptions& options) {
  constexpr size_t kLongestListing = size_t{64} << 20;
  std::error_code ignored;
  if (!given.starts_with("hf:") || fs::exists(given, ignored)) return given;
  const ModelName name = ModelName::parse(given);
  const CachedRepository cache(name);
  if (is_offline() || is_commit(name.revision)) {
    if (const auto path = cache.find()) return *path;
    if (is_offline())
      reject("{}: it is not in the cache, {}, and HF_HUB_OFFLINE is set; unset that for one run", given,
             cache_folder().string());
  }
  const std::string url = fmt::format("{}/api/models/{}/revision/{}", endpoint(), name.repository, name.revision);
  std::string body;
  const Response response = ask({.url = url, .on_body = [&](const Response&, std::string_view piece) {
                                   body += piece;
                                   if (body.size() > kLongestListing) fail("{}: its answer has no end", url);
                                 }});
  if (response.fault.empty() && response.status == 200) return cache.bring(listing_in(body, url), options);
  if (const auto path = cache.find()) {
    if (options.on_note)
      options.on_note(fmt::format("{}: the cached copy is used, as the hub does not say whether it is the newest ({})",
                                  given, failure_text(response)));
    return *path;
  }
  if (response.status == 401 || response.status == 403 || response.status == 404) {
    reject("{}: {} has no such {} that you may read ({}); check the name, and for a private or gated one set HF_TOKEN",
           given, endpoint(), name.revision == "main" ? "repository" : "repository or revision",
           failure_text(response));
  }
  fail("{}: it is not in the cache, and {} cannot be reached: {}; check the network, or give a model's folder", given,
       endpoint(), failure_text(response));
}

}  // namespace burnish::hub
