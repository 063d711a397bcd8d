"""Whether well-known CSI drivers attach their volumes to a node, for when their CSIDriver objects were not read."""

ATTACH_REQUIRED_BY_DRIVER = {
    "cinder.csi.openstack.org": True,
    "csi.hetzner.cloud": True,
    "disk.csi.azure.com": True,
    "dobs.csi.digitalocean.com": True,
    "ebs.csi.aws.com": True,
    "ebs.csi.eks.amazonaws.com": True,
    "pd.csi.storage.gke.io": True,
    "blob.csi.azure.com": False,
    "efs.csi.aws.com": False,
    "file.csi.azure.com": False,
    "filestore.csi.storage.gke.io": False,
    "fsx.csi.aws.com": False,
    "gcsfuse.csi.storage.gke.io": False,
    "nfs.csi.k8s.io": False,
    "s3.csi.aws.com": False,
    "smb.csi.k8s.io": False,
}
