#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "platform/kube/informer.hpp"
#include "scheduler/server/cluster.hpp"

namespace cellshare {

struct LeaseOptions {
  bool elect = false;  // without it this process leads for as long as it runs
  std::string ns = "kube-system";
  std::string name{keys::kSchedulerName};
  std::string host;  // of the kube-scheduler beside us
};

// Follows the Lease of the kube-scheduler beside us, and never writes it: we lead while that one
// does. Each spell of leading is a term, which begins with a new list of the pods.
class Leadership : public kube::Observer {
 public:
  Leadership(kube::Api& api, Cluster& cluster, LeaseOptions options);

  // Starts watching. `begin_term` is called on the watch's thread.
  void start(std::function<void()> begin_term);
  void stop() { informer_.reset(); }

  // Whether the term still held at some moment after this call began. Asks the API server.
  bool confirm(std::uint64_t term, const std::stop_token& stop);

  void list_begins() override { listed_ = false; }
  void list_ends(const std::stop_token& stop) override;
  void changed(JsonView lease) override;
  void deleted(JsonView lease) override;

 private:
  // Differs for each time that we gain the Lease, and is empty while another has it.
  std::string tenure_in(JsonView lease) const;
  void follow(const std::string& tenure);

  kube::Api& api_;
  Cluster& cluster_;
  const LeaseOptions options_;
  const std::string path_;
  std::function<void()> begin_term_;
  bool listed_ = false;

  std::mutex tenure_mutex_;
  std::string tenure_;
  std::uint64_t terms_ = 0;

  // One read answers all who asked before it was sent.
  std::atomic<std::uint64_t> asked_ = 0;
  std::mutex read_mutex_;
  std::uint64_t answered_ = 0;
  std::string read_tenure_;

  std::optional<kube::Informer> informer_;
};

}  // namespace cellshare
