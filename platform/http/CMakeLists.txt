cellshare_library(http USES ${PROMETHEUS_CORE}
                  PRIVATE CURL::libcurl Boost::headers OpenSSL::SSL)
