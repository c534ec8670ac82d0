// The compiled part of fmt, of which the SDK has only a shared build. Using fmt as headers alone
// would mean compiling the whole project a second time.

#include <fmt/format-inl.h>

// Templates whose definitions the other sources do not see.
template std::locale fmt::locale_ref::get<std::locale>() const;
template char fmt::detail::decimal_point_impl<char>(fmt::locale_ref);
template fmt::detail::thousands_sep_result<char> fmt::detail::thousands_sep_impl<char>(
    fmt::locale_ref);
