# What `cmake --install` and the .deb hold.
include(GNUInstallDirs)

install(TARGETS cellshare cellshare-agent)
install(TARGETS cellshare-limiter LIBRARY DESTINATION lib/cellshare)
# The name under which kubectl finds a plugin.
file(CREATE_LINK cellshare ${PROJECT_BINARY_DIR}/kubectl-cellshare SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/kubectl-cellshare TYPE BIN)

install(DIRECTORY config deploy/examples deploy/helm deploy/manifests
        DESTINATION ${CMAKE_INSTALL_DATADIR}/cellshare USE_SOURCE_PERMISSIONS
        REGEX "(\\.[ch]pp|/CMakeLists\\.txt|/generate\\.sh)$" EXCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cellshare authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU sharing for Kubernetes")
set(CPACK_PACKAGE_DESCRIPTION "The scheduler extender, its node agent, and the kubectl plugin.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)  # for a Prometheus behind public TLS
include(CPack)
