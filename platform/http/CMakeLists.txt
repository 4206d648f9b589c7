cellshare_library(http USES ${PROMETHEUS_CORE}
                  PRIVATE cpprestsdk::cpprest Boost::headers OpenSSL::SSL)
