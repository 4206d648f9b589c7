#include "scheduler/model/reason.hpp"

#include <array>
#include <utility>

namespace cellshare {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, kCauses> kWords{{
    {"unknown_node", "node(s) were not yet known to cellshare"},
    {"not_managed", "node(s) had no GPUs that cellshare manages"},
    {"broken_inventory", "node(s) had an unreadable sharedgpu/gpus annotation"},
    {"other_owner", "node(s) had GPUs that another device plugin or a DRA driver hands out"},
    {"mig_unknown", "node(s) had GPUs split by MIG, and no agent to say which"},
    {"no_such_model", "node(s) had no GPU of the model in sharedgpu/gpu_model"},
    {"only_instances", "node(s) had only MIG instances, which give no share of a GPU's time"},
    {"too_few_gpus", "node(s) had fewer suitable GPUs than sharedgpu/gpu_request or gpu_count"},
    {"memory_unknown", "node(s) had GPUs of unknown memory size, so cannot book sharedgpu/gpu_mem"},
    {"gpu_too_small", "node(s) had GPUs with less memory than sharedgpu/gpu_mem"},
    {"unhealthy", "node(s) had too few healthy GPUs"},
    {"over_quota", "node(s) could not be used within the namespace's GPU quota"},
    {"over_limit", "node(s) could not be used within the team's GPU limit"},
    {"no_share", "node(s) had too little free GPU share"},
    {"no_memory", "node(s) had too little free GPU memory"},
    {"foreign_memory", "node(s) had GPU memory in use by work that was never booked"},
    {"sharing_rule",
     "node(s) had room only beside pods that the sharing rules keep apart, or away from "
     "sharedgpu/affinity"},
    {"reserved", "node(s) had their room kept for a pod that is ahead in the queue"},
    {"vendor_pod", "node(s) had a pod holding GPUs through the vendor's device plugin"},
    {"unresolved_pod", "node(s) had a pod on a GPU that cellshare cannot identify"},
    {"shared_node", "node(s) had shared GPUs that the vendor's device plugin might hand out"},
    {"no_pod_group",
     "node(s) could not be used, as the pod's PodGroup was not found, or the controller that gives "
     "its gang's size"},
    {"gang_in_turn",
     "node(s) could not be used, as the controller makes the gang's pods in turn; set "
     "podManagementPolicy: Parallel or startupPolicy: LeaderCreated, or remove sharedgpu/gang"},
    {"gang_too_large",
     "node(s) could not be used, as the gang's minimum is above cellshare's limit"},
    {"gang_shares_claim",
     "node(s) could not be used, as the gang's members share a ReadWriteOncePod volume claim"},
    {"unknown_level", "node(s) were in no such level as sharedgpu/group_level names"},
    {"gang_incomplete", "node(s) could not be used, as the gang has too few members so far"},
    {"gang_no_room", "node(s) were in a cell with no room for the whole gang"},
    {"gang_forming", "node(s) could not be used while the gang is being placed"},
    {"node_selector", "node(s) had other labels than the pod's nodeSelector asks for"},
    {"node_affinity", "node(s) were outside the pod's node affinity"},
    {"cordoned", "node(s) were cordoned"},
    {"taint", "node(s) had a taint that the pod does not tolerate"},
    {"cpu", "node(s) had too little CPU"},
    {"memory", "node(s) had too little memory"},
    {"pods", "node(s) had no room for another pod"},
    {"resource", "node(s) had too little of another resource"},
    {"no_agent", "node(s) had no agent serving their GPUs"},
    {"host_port", "node(s) had one of the pod's host ports in use"},
    {"other_filters", "node(s) were ruled out by one of kube-scheduler's own filters"},
    {"unverified", "node(s) had room, if kube-scheduler's own filters let the pod go there"},
}};

}  // namespace

std::string_view cause_name(Cause cause) {
  return kWords[static_cast<int>(cause)].first;
}

std::string_view cause_text(Cause cause) {
  return kWords[static_cast<int>(cause)].second;
}

}  // namespace cellshare
