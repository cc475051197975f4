//! The addresses that no URL from a repository or a resource may reach.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// EC2's metadata service and EKS Pod Identity over IPv6, which are not in the link-local range.
const AWS_LOCAL: [u16; 2] = [0xfd00, 0x0ec2];
/// NAT64 carries an IPv4 address in the last 32 bits.
const NAT64: [u16; 2] = [0x0064, 0xff9b];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it leads to a link-local address, where a machine's own credentials are served")]
pub struct LinkLocal;

/// Checks all the addresses that a host has. Loopback and private ones pass.
pub fn refuse_link_local(addresses: impl IntoIterator<Item = IpAddr>) -> Result<(), LinkLocal> {
    if addresses.into_iter().any(is_link_local) { Err(LinkLocal) } else { Ok(()) }
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local()
                || address.segments().starts_with(&AWS_LOCAL)
                || embedded(address).is_some_and(|inner| inner.is_link_local())
        }
    }
}

fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let [.., a, b, c, d] = address.octets();
    address.to_ipv4().or(address.segments().starts_with(&NAT64).then_some(Ipv4Addr::new(a, b, c, d)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(addresses: &[&str]) -> Result<(), LinkLocal> {
        refuse_link_local(addresses.iter().map(|address| address.parse().unwrap()))
    }

    #[test]
    fn link_local_address_is_refused_in_every_form() {
        for address in
            ["169.254.0.1", "169.254.255.9", "fe80::1", "::ffff:169.254.0.1", "64:ff9b::a9fe:1", "fd00:ec2::1"]
        {
            assert_eq!(check(&[address]), Err(LinkLocal), "{address}");
        }
    }

    #[test]
    fn one_link_local_address_spoils_a_host() {
        assert_eq!(check(&["192.0.2.1", "169.254.0.1"]), Err(LinkLocal));
    }

    #[test]
    fn loopback_private_and_public_addresses_pass() {
        assert_eq!(
            check(&["127.0.0.1", "::1", "10.0.0.1", "192.168.0.1", "fd12::1", "169.255.0.1", "2001:db8::1"]),
            Ok(())
        );
    }
}
