cellshare_library(agent_supply USES agent_gpus PRIVATE yaml-cpp nlohmann_json::nlohmann_json)
target_compile_options(agent_supply PRIVATE -O1)
set_target_properties(agent_supply PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
