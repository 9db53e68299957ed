#include "common/job/profile_options.hpp"

#include "common/text/text.hpp"

namespace kernelpad {

MetadataGroups all_metadata_groups() {
    MetadataGroups groups;
    for (const char* name : EnumNames<MetadataGroup>::names) {
        groups.insert(parse_enum<MetadataGroup>(name));
    }
    return groups;
}

MetadataGroups parse_metadata_groups(std::string_view list) {
    if (list == "all") {
        return all_metadata_groups();
    }
    MetadataGroups groups;
    if (list != "none") {
        for (const std::string_view name : split(list, ',')) {
            groups.insert(parse_enum<MetadataGroup>(trim(name)));
        }
    }
    return groups;
}

}  // namespace kernelpad
